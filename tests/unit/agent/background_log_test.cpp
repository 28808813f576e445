#include "agent/background_log.hpp"

#include <gmock/gmock.h>

namespace verbena::test {
namespace {

TEST(BackgroundLogs, KeepWhatFitsWhileNobodyReadsAndCountTheRest) {
  std::promise<void> stuck;
  std::promise<void> reading;
  std::vector<std::string> lines;
  const auto log = BackgroundLog::start([&, read = reading.get_future().share()](std::string_view line) {
    if (lines.empty()) stuck.set_value();
    read.wait();
    lines.emplace_back(line.substr(0, 60));
  });
  log->write("first");
  stuck.get_future().wait();
  for (const char letter : {'a', 'b', 'c', 'd', 'e'})
    log->write(std::string(BackgroundLog::kMostWaitingBytes / 2, letter));
  reading.set_value();
  log->close(mono_now() + std::chrono::minutes(1));
  EXPECT_THAT(lines, testing::ElementsAre("first", std::string(60, 'a'), std::string(60, 'b'),
                                          testing::EndsWith("left out here: 3")));
}

}  // namespace
}  // namespace verbena::test
