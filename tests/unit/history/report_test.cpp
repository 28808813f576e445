#include "render/history/report.hpp"

#include <gmock/gmock.h>

#include <cstdlib>
#include <ctime>

#include "store/fleet/history_answer.hpp"
#include "unit/history/records.hpp"

namespace verbena::history {
namespace {

Report report_of(Query query, const Batch& batch) {
  ReportBuilder builder(std::move(query));
  for (const Event& event : batch.events) builder.add(event);
  for (const Period& period : batch.periods) builder.add(period);
  return builder.finish();
}

TEST(HistoryReport, PlacesEachPeakAmongTheEventsWithItsJobs) {
  const Report report = report_of({}, {{alarm_at(5s), alarm_at(15s)},
                                       {period_at(0s, 10), period_at(10s, 40, jobs({"slurm:7"})),
                                        period_at(20s, 10), period_at(20s, 0, {}, "mlx5_1")}});
  ASSERT_EQ(report.timeline.size(), 3U);
  EXPECT_EQ(report.timeline[1].kind, "peak");
  EXPECT_EQ(report.timeline[1].value, 80);
  EXPECT_EQ(report.timeline[1].jobs, jobs({"slurm:7"}));
  EXPECT_DOUBLE_EQ(report.ports.at(0).levels[Figure::transmit]->mean, 20);
}

TEST(HistoryReport, CountsOnlyAJobsOwnTimeAndSaysWhereOwnersAreUnknown) {
  const Report report =
      report_of({.job = "7"}, {{alarm_at(0s, jobs({"slurm:77"}))},
                               {period_at(0s, 10, jobs({"slurm:77"})), period_at(10s, 40, jobs({"slurm:7"})),
                                period_at(10s, 1, {}, "npu0")}});
  ASSERT_EQ(report.ports.size(), 1U);
  EXPECT_EQ(report.ports[0].length, 10s);
  EXPECT_EQ(report.ports[0].levels[Figure::transmit]->mean, 40);
  EXPECT_EQ(report.timeline.size(), 1U);
  EXPECT_EQ(report.problems.at(0).subject, "npu0");
}

TEST(HistoryReport, JoinsPeriodsIntoStepsAndSaysWhatItLeavesOut) {
  Batch batch;
  for (int i = 1; i <= 18; ++i) batch.periods.push_back(period_at(i * 10s, i));
  const Report report = report_of({.step = 1min, .max_rows = 2}, batch);
  ASSERT_EQ(report.periods.size(), 2U);
  EXPECT_EQ(report.periods[1].length, 1min);
  EXPECT_DOUBLE_EQ(report.periods[1].levels[Figure::transmit]->mean, 15.5);
  EXPECT_THAT(report.problems.at(0).message, testing::HasSubstr("oldest 1 are left out"));
}

TEST(HistoryReport, MakesOneEventOfEachRunOfACounter) {
  Batch batch;
  for (const Duration time : {0s, 10s, 60s, 3600s}) {
    batch.periods.push_back(period_at(time, 0, jobs({"slurm:7"})));
    batch.periods.back().increases = {{"symbol_errors", 3}, {"link_downed", 1}};
  }
  const Report report = report_of({}, batch);
  EXPECT_THAT(report.timeline, testing::ElementsAre(Event{kNight, "counter", "mlx5_0", 1, "symbol_errors",
                                                          "rose", "+9 in 1m10s", jobs({"slurm:7"}), 9},
                                                    testing::Field(&Event::value, 3)));
  EXPECT_EQ(report.ports.at(0).increases, (Increases{{"link_downed", 4}, {"symbol_errors", 12}}));
}

TEST(HistoryReport, ComesBackWholeFromItsJson) {
  Batch batch{
      {alarm_at(0s, jobs({"slurm:7"})),
       {kNight + 1s, "qp", "mlx5_0", 1, "qp", "error", "x", {}, {}, QueuePairEnds{17, 18, "fe80::1"}}},
      {period_at(10s, 40, jobs({"slurm:7"}))}};
  batch.periods[0].increases = {{"ack_timeouts", 12}};
  batch.periods[0].senders = jobs({"slurm:7"});
  Report report = report_of({.since = kNight - 1h, .until = kNight + 1h, .step = 0s}, batch);
  report.host = "gpu017";
  report.addresses = {{"mlx5_0", 1, {"198.51.100.1"}, 12}};
  const std::string json = render_json(report);
  Report answer = fleet::decode_history_answer(parse_json(json, {}).value()).value();
  narrow(answer, report.query);
  EXPECT_EQ(answer.timeline, report.timeline);
  EXPECT_EQ(render_json(answer), json);
}

TEST(HistoryReport, KeepsUsersTextAsTextInCsvAndOnATerminal) {
  Event event = alarm_at(0s, jobs({"unit:a\x1b[2J"}));
  event.message = "=cmd(\"x\"),\n";
  const Report report = report_of({}, {{event}});
  EXPECT_THAT(render_csv(report), testing::EndsWith(R"(,"'=cmd(""x""),\x0a",unit:a\x1b[2J)"
                                                    "\n"));
  EXPECT_EQ(render_text(report, {}).find('\x1b'), std::string::npos);
}

class TimeInZone : public testing::Test {
 protected:
  TimeInZone() {
    ::setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    ::tzset();
  }
  ~TimeInZone() override {
    ::unsetenv("TZ");
    ::tzset();
  }
};

TEST_F(TimeInZone, IsReadAsPeopleWriteIt) {
  const std::vector<std::pair<const char*, const char*>> cases{
      {"now", "2026-01-31T03:12:00Z"},
      {"90m", "2026-01-31T01:42:00Z"},
      {"3:12", "2026-01-31T02:12:00Z"},
      {"04:12:01", "2026-01-30T03:12:01Z"},
      {"03:00Z", "2026-01-31T03:00:00Z"},
      {"23:00 UTC", "2026-01-30T23:00:00Z"},
      {"2025-07-01", "2025-06-30T22:00:00Z"},
      {" 2026-01-31 03:12 ", "2026-01-31T02:12:00Z"},
      {"2026-01-31T03:12:09.123Z", "2026-01-31T03:12:09Z"},
      {"2026-01-31T03:12:00-05:30", "2026-01-31T08:42:00Z"},
      {"@1769829120", "2026-01-31T03:12:00Z"}};
  for (const auto& [text, expected] : cases) {
    const auto time = parse_time(text, kNight);
    EXPECT_EQ(time ? format_time(*time) : time.error().message, expected) << text;
  }
}

TEST_F(TimeInZone, MayEndARangeLaterToday) {
  const auto range = parse_range({.since = "03:00", .until = "06:00"}, kNight, "--");
  ASSERT_TRUE(range);
  EXPECT_EQ(format_time(range->since), "2026-01-31T02:00:00Z");
  EXPECT_EQ(format_time(range->until), "2026-01-31T05:00:00Z");
  EXPECT_FALSE(parse_range({.since = "03:00", .until = "02:00"}, kNight, "--"));
}

TEST_F(TimeInZone, IsRefusedWhenItIsNone) {
  for (const char* text :
       {"", "12", "soon", "25:00", "03:61", "2026-02-30", "2026-01-31T", "03:12 pm", "@-1", "9999-01-01"}) {
    EXPECT_FALSE(parse_time(text, kNight)) << text;
  }
  EXPECT_THAT(parse_range({.since = "1m", .until = "2m"}, kNight, "--").error().message,
              testing::HasSubstr("is later than --until"));
  EXPECT_FALSE(parse_range({.since = "1h", .at = "03:12"}, kNight, "--"));
}

TEST(ReportLimit, EventsOfJobsGiveWayToAlarms) {
  ReportBuilder builder({.max_rows = 3});
  builder.add(alarm_at(0s));
  for (int i = 1; i <= 10; ++i)
    builder.add(Event{kNight + i * 1s, "job", "", {}, "pod:" + std::to_string(i), "left"});
  EXPECT_THAT(builder.finish().timeline,
              testing::ElementsAre(alarm_at(0s), testing::Field(&Event::name, "pod:9"),
                                   testing::Field(&Event::name, "pod:10")));
}

}  // namespace
}  // namespace verbena::history
