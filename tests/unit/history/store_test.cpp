#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "os/files.hpp"
#include "store/history/reader.hpp"
#include "store/history/writer.hpp"
#include "unit/history/records.hpp"

namespace verbena::history {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
namespace fs = std::filesystem;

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
};

TEST_F(Store, GivesBackWhatWasWrittenAndKeepsUnknownApartFromNone) {
  Batch batch{{alarm_at(0s, jobs({"slurm:1", "unit:a b,'c'\xff"})),
               {kNight + 1s, "agent", "", {}, "agent", "started", ""}},
              {period_at(0s, 0.25, jobs({})),
               period_at(10s, 5e10),
               {.end = kNight + 20s, .length = 1s, .device = "x"}}};
  ASSERT_TRUE(writer.write(batch, settings, kNight));
  EXPECT_EQ(read().events, batch.events);
  EXPECT_EQ(read().periods, batch.periods);
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(Store, ReadsThePeriodsThatOverlapARange) {
  ASSERT_TRUE(writer.write(many_periods(0, 10), settings, kNight));
  const Batch found = read(kNight + 25s, kNight + 35s);
  ASSERT_EQ(found.periods.size(), 2U);
  EXPECT_EQ(found.periods[0].end, kNight + 30s);
}

TEST_F(Store, DropsWhatIsOlderThanTheAge) {
  settings.max_age = 60s;
  ASSERT_TRUE(writer.write({{alarm_at(0s), alarm_at(50s)}, many_periods(0, 10).periods}, settings, kNight));
  ASSERT_TRUE(writer.write({}, settings, kNight + 100s));
  EXPECT_THAT(read().events, ElementsAre(alarm_at(50s)));
  EXPECT_EQ(read().periods.front().end, kNight + 40s);
}

TEST_F(Store, StaysWithinItsSizeAndKeepsAlarmsLongest) {
  settings.max_bytes = 64 * kKiB;
  ASSERT_TRUE(writer.write({{alarm_at(0s)}}, settings, kNight));
  for (int round = 0; round < 10; ++round) {
    ASSERT_TRUE(writer.write(many_periods(round * 300, 300), settings, kNight));
    EXPECT_LE(fs::file_size(path), settings.max_bytes);
  }
  const Batch kept = read();
  EXPECT_EQ(kept.events.size(), 1U);
  EXPECT_GT(kept.periods.size(), 300U);
  EXPECT_EQ(kept.periods.back().end, kNight + 2999 * 10s);
}

TEST_F(Store, ShrinksWhenTheSizeIsLowered) {
  ASSERT_TRUE(writer.write(many_periods(0, 5000), settings, kNight));
  ASSERT_GT(fs::file_size(path), 256 * kKiB);
  settings.max_bytes = 64 * kKiB;
  ASSERT_TRUE(writer.write({}, settings, kNight));
  EXPECT_LE(fs::file_size(path), settings.max_bytes);
}

TEST_F(Store, KeepsADamagedFileAndBeginsAnew) {
  ASSERT_TRUE(Writer(path).write(many_periods(0, 1000), settings, kNight));
  const std::string sound = content(path);
  std::string holed = sound;
  holed.replace(holed.size() / 2, 8192, 8192, '\x5a');
  int number = 0;
  for (const std::string& damaged : {std::string(5000, 'x'), sound.substr(0, sound.size() / 2), holed}) {
    ASSERT_TRUE(write_file_atomically(path, damaged));
    Writer restarted(path);
    ASSERT_TRUE(restarted.write({{alarm_at(0s)}}, settings, kNight));
    const std::string kept = path + ".damaged-" + std::to_string(++number);
    EXPECT_TRUE(content(kept) == damaged);
    EXPECT_THAT(restarted.take_notices(), ElementsAre(HasSubstr(kept)));
    EXPECT_EQ(read().events.size(), 1U);
  }
}

TEST_F(Store, StopsRatherThanFillTheDiskWithDamagedFiles) {
  for (int number = 1; number <= 9; ++number)
    ASSERT_TRUE(write_file_atomically(path + ".damaged-" + std::to_string(number), "old"));
  ASSERT_TRUE(write_file_atomically(path, std::string(5000, 'x')));
  EXPECT_THAT(writer.write({}, settings, kNight).error().message, HasSubstr("remove some"));
  EXPECT_EQ(content(path), std::string(5000, 'x'));
}

TEST_F(Store, LeavesANewerFormatAlone) {
  ASSERT_TRUE(Writer(path).write({{alarm_at(0s)}}, settings, kNight));
  ASSERT_TRUE(Database::open(path).value().execute("PRAGMA user_version = 2"));
  const std::string before = content(path);
  EXPECT_THAT(writer.write({{alarm_at(1s)}}, settings, kNight).error().message, HasSubstr("newer verbena"));
  EXPECT_THAT(Reader::open(path).error().message, HasSubstr("newer verbena"));
  EXPECT_TRUE(content(path) == before);
}

TEST_F(Store, LosesNothingOldWhenAWriteFailsAndRecovers) {
  ASSERT_TRUE(writer.write(many_periods(0, 10), settings, kNight));
  rlimit usual{};
  ASSERT_EQ(::getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit tight{fs::file_size(path), usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &tight);
  const Result<> refused = writer.write(many_periods(10, 1000), settings, kNight);
  ::setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_FALSE(refused);
  EXPECT_EQ(read().periods.size(), 10U);
  ASSERT_TRUE(writer.write(many_periods(10, 1000), settings, kNight));
  EXPECT_EQ(read().periods.size(), 1010U);
  EXPECT_TRUE(writer.take_notices().empty());
}

TEST_F(Store, MakesADeletedFileAgain) {
  ASSERT_TRUE(writer.write({{alarm_at(0s)}}, settings, kNight));
  fs::remove(path);
  const Batch batch{{alarm_at(1s)}};
  ASSERT_TRUE(writer.write(batch, settings, kNight) || writer.write(batch, settings, kNight));
  EXPECT_EQ(read().events, batch.events);
}

}  // namespace
}  // namespace verbena::history
