#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <random>

#include "agent/history/background_writer.hpp"
#include "history/merge.hpp"
#include "os/files.hpp"
#include "store/history/reader.hpp"
#include "store/history/writer.hpp"
#include "unit/history/records.hpp"

namespace verbena::history {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
namespace fs = std::filesystem;

constexpr Duration kYear = 365 * 24h;

class Store : public testing::Test {
 protected:
  ~Store() override { fs::remove_all(folder); }

  static std::string make_folder() {
    std::string name = testing::TempDir() + "verbena-history-XXXXXX";
    return ::mkdtemp(name.data());
  }

  Batch read(WallTime since = kNight - 1h, WallTime until = kNight + 1000h) const {
    Batch batch;
    Reader reader = Reader::open(path).value();
    EXPECT_TRUE(reader.events(since, until, [&](Event event) { batch.events.push_back(std::move(event)); }));
    EXPECT_TRUE(
        reader.periods(since, until, [&](Period period) { batch.periods.push_back(std::move(period)); }));
    return batch;
  }

  static Batch many_periods(int first, int count) {
    Batch batch;
    for (int i = first; i < first + count; ++i)
      batch.periods.push_back(period_at(i * 10s, i, jobs({"slurm:4242"})));
    return batch;
  }

  std::string content(const std::string& file) const { return read_file(file, 16 * kMiB).value(); }

  std::string folder = make_folder();
  std::string path = history_path(folder);
  Writer writer{path};
  Settings settings;
  MonoTime now{1h};
};

TEST_F(Store, GivesBackWhatWasWrittenAndKeepsUnknownApartFromNone) {
  Batch batch{{alarm_at(0s, jobs({"slurm:1", "unit:a b,'c'\xff"})),
               {kNight + 1s, "agent", "", {}, "agent", "started", ""}},
              {period_at(0s, 0.25, jobs({})),
               period_at(10s, 5e10),
               {.end = kNight + 20s, .length = 1s, .device = "x"}}};
  ASSERT_TRUE(writer.write(batch, settings, now));
  EXPECT_EQ(read().events, batch.events);
  EXPECT_EQ(read().periods, batch.periods);
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(Store, KeepsQueuePairsIncreasesAndSenders) {
  Batch batch{{{kNight, "qp", "mlx5_0", 1, "qp", "error", "", {}, {}, QueuePairEnds{17, 18, "198.51.100.2"}},
               {kNight, "qp", "mlx5_0", 1, "qp", "stuck", "", {}, {}, QueuePairEnds{19}},
               {kNight, "tcp", "", {}, "slurm:1", "sending", "", {}, 2.5e9}},
              {period_at(0s, 1, jobs({"slurm:1", "slurm:2"})), period_at(10s, 1)}};
  batch.periods[0].increases = {{"ack_timeouts", 12}, {"symbol_errors", UINT64_MAX}};
  batch.periods[0].senders = jobs({"slurm:2"});
  batch.periods[1].increases.emplace();
  batch.periods[1].senders.emplace();
  ASSERT_TRUE(writer.write(batch, settings, now));
  EXPECT_EQ(read().events, batch.events);
  EXPECT_EQ(read().periods, batch.periods);
}

TEST_F(Store, ReadsThePeriodsThatOverlapARange) {
  ASSERT_TRUE(writer.write(many_periods(0, 10), settings, now));
  const Batch found = read(kNight + 25s, kNight + 35s);
  ASSERT_EQ(found.periods.size(), 2U);
  EXPECT_EQ(found.periods[0].end, kNight + 30s);
}

TEST_F(Store, DropsWhatIsOlderThanTheAgeWithTheNamesOfItsJobs) {
  settings.max_age = 60s;
  for (int i = 0; i <= 10; ++i) {
    const Batch batch{{alarm_at(i * 10s)}, {period_at(i * 10s, i, jobs({"slurm:" + std::to_string(i)}))}};
    ASSERT_TRUE(writer.write(batch, settings, now + i * 10s));
  }
  EXPECT_EQ(read().events.front(), alarm_at(40s));
  EXPECT_EQ(read().periods.front(), period_at(40s, 4, jobs({"slurm:4"})));
  EXPECT_EQ(Database::open(path).value().integer("SELECT count(*) FROM jobs"), 7);
}

TEST_F(Store, RecordsAgeOnlyWhileAnAgentRunsWhateverTheirDates) {
  settings.max_age = 60s;
  const auto run = [&](Duration date, Duration lasting) {
    Writer restarted(path);
    now += 500h;
    EXPECT_TRUE(restarted.write({{alarm_at(date)}}, settings, now));
    EXPECT_TRUE(restarted.write({}, settings, now + lasting));
    return read(kNight - kYear - 1h, kNight + kYear + 1h).events;
  };
  run(kYear, 20s);
  run(0s, 20s);
  EXPECT_THAT(run(-kYear, 20s), ElementsAre(alarm_at(-kYear), alarm_at(0s), alarm_at(kYear)));
  EXPECT_THAT(run(1s, 21s), ElementsAre(alarm_at(-kYear), alarm_at(0s), alarm_at(1s)));
}

TEST_F(Store, RedatesWhatAClockThatStrayedHadDated) {
  for (const Duration error : {kYear, -kYear, Duration(90s), Duration(-90s)}) {
    fs::remove(path);
    Writer agent(path);
    ASSERT_TRUE(agent.write({{alarm_at(0s)}, {period_at(0s, 1)}}, settings, now));
    agent.follow_clock_step(error);
    ASSERT_TRUE(agent.write({{alarm_at(10s + error)}, {period_at(10s + error, 2)}}, settings, now));
    agent.follow_clock_step(-error);
    ASSERT_TRUE(agent.write({{alarm_at(20s)}}, settings, now));
    EXPECT_THAT(read().events, ElementsAre(alarm_at(0s), alarm_at(10s), alarm_at(20s)));
    EXPECT_THAT(read().periods, ElementsAre(period_at(0s, 1), period_at(10s, 2)));
  }
}

TEST_F(Store, RedatesWhatABootWithAWrongClockHadDated) {
  Duration date{};
  for (const Duration error : {-kNight.time_since_epoch(), Duration(8h), -kYear}) {
    date += 1h;
    Writer booted(path);
    ASSERT_TRUE(booted.write({{alarm_at(date + error)}}, settings, now));
    booted.follow_clock_step(-error);
  }
  EXPECT_THAT(read().events, ElementsAre(alarm_at(1h), alarm_at(2h), alarm_at(3h)));
}

TEST_F(Store, KeepsTheDatesOfAClockThatWasLongBelieved) {
  ASSERT_TRUE(Writer(path).write({{alarm_at(0s)}}, settings, now));
  ASSERT_TRUE(writer.write({{alarm_at(50h), alarm_at(60h)}}, settings, now));
  writer.follow_clock_step(-1h);
  EXPECT_THAT(read().events, ElementsAre(alarm_at(0s), alarm_at(50h), alarm_at(60h)));
}

// Two ports, each held by 40 pods, of which one is replaced in each period.
class PodChurn : public Store {
 protected:
  Batch record(int periods) {
    Batch all{{alarm_at(0s)}};
    Batch batch = all;
    for (int i = 1; i <= periods; ++i) {
      while (pods_.size() <= 40) pods_.push_back("pod:7f3c9a52-1b6e-4d08-9c11-" + std::to_string(random_()));
      batch.events.push_back({kNight + i * 10s, "job", "", {}, pods_.front(), "left", "", {{pods_.front()}}});
      pods_.pop_front();
      std::vector<std::string> names(pods_.begin(), pods_.end());
      std::ranges::sort(names);
      for (const char* device : {"mlx5_0", "mlx5_1"}) {
        batch.periods.push_back(period_at(i * 10s, static_cast<double>(random_() % 400), names, device));
        all.periods.push_back(batch.periods.back());
      }
      if (i % 50 != 0) continue;
      EXPECT_TRUE(writer.write(std::exchange(batch, {}), settings, now + i * 10s));
      EXPECT_LE(fs::file_size(path), settings.max_bytes);
    }
    return all;
  }

  static Period whole(const std::vector<Period>& periods) {
    PeriodMerger merger;
    for (const Period& period : periods) {
      if (period.device == "mlx5_1") merger.add(period);
    }
    return merger.merged();
  }

 private:
  std::mt19937 random_{7};
  std::deque<std::string> pods_;
};

TEST_F(PodChurn, CostsAPeriodFarLessThanThePodsNames) {
  const Batch all = record(1000);
  EXPECT_TRUE(read().periods == all.periods);
  EXPECT_LT(fs::file_size(path) / all.periods.size(), 300U);
}

TEST_F(PodChurn, CostsOldPeriodsTheirDetailButNoTimeNoPeakAndNoJob) {
  settings.max_bytes = 320 * kKiB;
  const Batch all = record(2000);
  const Batch kept = read();
  EXPECT_EQ(kept.events.front(), alarm_at(0s));
  EXPECT_GT(kept.periods.front().length, 10s);
  EXPECT_EQ(kept.periods.back(), all.periods.back());
  const Period got = whole(kept.periods);
  const Period wanted = whole(all.periods);
  EXPECT_EQ(got.length, wanted.length);
  EXPECT_TRUE(got.jobs == wanted.jobs);
  EXPECT_EQ(got.levels[Figure::transmit]->peak, wanted.levels[Figure::transmit]->peak);
  EXPECT_NEAR(got.levels[Figure::transmit]->mean, wanted.levels[Figure::transmit]->mean, 1e-6);
}

TEST_F(PodChurn, InAFileTooSmallForTheirNamesLeavesTheNewestAndTheAlarms) {
  settings.max_bytes = 96 * kKiB;
  const Batch all = record(3000);
  const Batch kept = read();
  EXPECT_EQ(kept.events.front(), alarm_at(0s));
  EXPECT_EQ(kept.periods.back(), all.periods.back());
}

TEST_F(Store, WhileTheDiskFailsTheEventsOfJobsPushNoAlarmOut) {
  fs::remove(folder);
  BackgroundWriter background(path, settings, [](std::string_view) {});
  background.add({{alarm_at(0s)}});
  for (int i = 0; i < 100; ++i) background.add({std::vector(100, Event{kNight + 1s, "job"})});
  fs::create_directory(folder);
  background.add({{alarm_at(2s)}});
  background.stop(mono_now() + 10min);
  EXPECT_GT(background.health().dropped_records, 0U);
  EXPECT_EQ(read().events.front(), alarm_at(0s));
  EXPECT_EQ(read().events.back(), alarm_at(2s));
}

TEST_F(Store, ThinningJoinsNoPeriodsAcrossAGap) {
  settings.max_bytes = 128 * kKiB;
  for (int round = 0; round < 30; ++round) {
    Batch batch = many_periods(round * 200, 200);
    std::erase_if(batch.periods, [](const Period& period) { return (period.end - kNight) / 10s % 20 == 0; });
    ASSERT_TRUE(writer.write(batch, settings, now + round * 2000s));
  }
  Duration covered{};
  for (const Period& period : read().periods) {
    EXPECT_EQ((period.start() - kNight) / 200s, (period.end - kNight) / 200s);
    covered += period.length;
  }
  EXPECT_EQ(covered, 30 * 190 * 10s);
}

TEST_F(Store, TakesABadListOfJobsForDamage) {
  ASSERT_TRUE(writer.write(many_periods(0, 1), settings, now));
  for (const std::string list : {"5", "x", "16777216 0", "16777216 9223372036854775807"}) {
    ASSERT_TRUE(Database::open(path).value().execute("UPDATE periods SET job_ids = '" + list + "'"));
    const Result<> scanned = Reader::open(path).value().periods(kNight - 1h, kNight, [](const Period&) {});
    ASSERT_FALSE(scanned) << list;
    EXPECT_EQ(scanned.error().cause, Cause::malformed);
  }
}

TEST_F(Store, StaysWithinItsSizeAndKeepsAlarmsLongest) {
  settings.max_bytes = 64 * kKiB;
  ASSERT_TRUE(writer.write({{alarm_at(0s)}}, settings, now));
  for (int round = 0; round < 10; ++round) {
    ASSERT_TRUE(writer.write(many_periods(round * 300, 300), settings, now));
    EXPECT_LE(fs::file_size(path), settings.max_bytes);
  }
  const Batch kept = read();
  EXPECT_EQ(kept.events.size(), 1U);
  EXPECT_GT(kept.periods.size(), 300U);
  EXPECT_EQ(kept.periods.back().end, kNight + 2999 * 10s);
}

TEST_F(Store, ShrinksWhenTheSizeIsLowered) {
  ASSERT_TRUE(writer.write(many_periods(0, 5000), settings, now));
  ASSERT_GT(fs::file_size(path), 256 * kKiB);
  settings.max_bytes = 64 * kKiB;
  ASSERT_TRUE(writer.write({}, settings, now));
  EXPECT_LE(fs::file_size(path), settings.max_bytes);
}

TEST_F(Store, KeepsADamagedFileAndBeginsAnew) {
  ASSERT_TRUE(Writer(path).write(many_periods(0, 1000), settings, now));
  const std::string sound = content(path);
  std::string holed = sound;
  holed.replace(holed.size() / 2, 8192, 8192, '\x5a');
  int number = 0;
  for (const std::string& damaged : {std::string(5000, 'x'), sound.substr(0, sound.size() / 2), holed}) {
    ASSERT_TRUE(write_file_atomically(path, damaged));
    Writer restarted(path);
    ASSERT_TRUE(restarted.write({{alarm_at(0s)}}, settings, now));
    const std::string kept = path + ".damaged-" + std::to_string(++number);
    EXPECT_TRUE(content(kept) == damaged);
    EXPECT_THAT(restarted.take_notices(), ElementsAre(HasSubstr(kept)));
    EXPECT_EQ(read().events.size(), 1U);
  }
}

TEST_F(Store, KeepsNineDamagedFilesAtMostAndGoesOn) {
  for (int number = 1; number <= 9; ++number)
    ASSERT_TRUE(write_file_atomically(path + ".damaged-" + std::to_string(number), "old"));
  ASSERT_TRUE(write_file_atomically(path, std::string(5000, 'x')));
  EXPECT_TRUE(writer.write({}, settings, now));
  EXPECT_EQ(content(path + ".damaged-9"), std::string(5000, 'x'));
  EXPECT_EQ(content(path + ".damaged-1"), "old");
}

TEST_F(Store, LeavesANewerFormatAlone) {
  ASSERT_TRUE(Writer(path).write({{alarm_at(0s)}}, settings, now));
  ASSERT_TRUE(Database::open(path).value().execute("PRAGMA user_version = 4"));
  const std::string before = content(path);
  EXPECT_THAT(writer.write({{alarm_at(1s)}}, settings, now).error().message, HasSubstr("newer verbena"));
  EXPECT_THAT(Reader::open(path).error().message, HasSubstr("newer verbena"));
  EXPECT_TRUE(content(path) == before);
}

TEST_F(Store, LosesNothingOldWhenAWriteFailsAndRecovers) {
  ASSERT_TRUE(writer.write(many_periods(0, 10), settings, now));
  rlimit usual{};
  ASSERT_EQ(::getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit tight{fs::file_size(path), usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &tight);
  const Result<> refused = writer.write(many_periods(10, 1000), settings, now);
  ::setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_FALSE(refused);
  EXPECT_EQ(read().periods.size(), 10U);
  ASSERT_TRUE(writer.write(many_periods(10, 1000), settings, now));
  EXPECT_EQ(read().periods.size(), 1010U);
  EXPECT_TRUE(writer.take_notices().empty());
}

TEST_F(Store, MakesADeletedFileAgain) {
  ASSERT_TRUE(writer.write({{alarm_at(0s)}}, settings, now));
  fs::remove(path);
  const Batch batch{{alarm_at(1s)}};
  ASSERT_TRUE(writer.write(batch, settings, now) || writer.write(batch, settings, now));
  EXPECT_EQ(read().events, batch.events);
}

}  // namespace
}  // namespace verbena::history
