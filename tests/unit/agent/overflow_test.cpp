#include "agent/notify/overflow.hpp"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <cctype>

namespace verbena::test {
namespace {

// A capital fires that device's alarm, or repeats it if it fires; a small letter resolves it. Gives the
// events that a queue of `most` is left with, in the same form but with a reminder as '+'.
std::string left_in_queue(const std::string& letters, std::size_t most,
                          const std::string& fired_before = "") {
  std::vector<QueuedEvent> queue;
  std::map<char, WallTime> since;
  for (const char device : fired_before) since[device] = {};
  std::uint64_t sequence = 0;
  for (const char letter : letters) {
    const auto device = static_cast<char>(std::toupper(letter));
    const auto [entry, is_new] = since.try_emplace(device, WallTime(std::chrono::seconds(++sequence)));
    const AlarmChange firing = is_new ? AlarmChange::fired : AlarmChange::repeated;
    queue.push_back({.sequence = sequence,
                     .event = {.change = letter == device ? firing : AlarmChange::resolved,
                               .alarm = {.device_key = {device}, .since = entry->second}}});
    if (letter != device) since.erase(entry);
    for (const std::uint64_t dropped : overflow_of(queue, most, 0))
      std::erase_if(queue, [&](const QueuedEvent& each) { return each.sequence == dropped; });
  }
  std::string left;
  for (const QueuedEvent& each : queue)
    left += each.event.change == AlarmChange::repeated ? '+' : letters[each.sequence - 1];
  return left;
}

TEST(Overflow, ANoisyAlarmCostsTheOthersNothing) {
  EXPECT_EQ(left_in_queue("DBbFfFfFfFfFf", 6), "DBbfFf");
  EXPECT_EQ(left_in_queue("BbDDDDDD", 4), "BbD+");
}

TEST(Overflow, TheEndOfAnAlarmThatWasToldOutlastsThoseThatNeverWere) {
  EXPECT_EQ(left_in_queue("kAaBbCcDdEe", 3, "K"), "kab");
}

RC_GTEST_PROP(Overflow, KeepsWhatFiresAndStaysBounded, ()) {
  const auto letters = *rc::gen::container<std::string>(rc::gen::elementOf(std::string("AaBbCcDdEe")));
  const auto most = *rc::gen::inRange<std::size_t>(1, 12);
  const std::string left = left_in_queue(letters, most);
  std::size_t firing = 0;
  for (const std::string pair : {"Aa", "Bb", "Cc", "Dd", "Ee"}) {
    const std::size_t last = letters.find_last_of(pair);
    if (last == std::string::npos || letters[last] != pair[0]) continue;
    ++firing;
    const std::size_t kept = left.find_last_of(pair + "+");
    RC_ASSERT(kept != std::string::npos);
    RC_ASSERT(left[kept] != pair[1]);
  }
  RC_ASSERT(left.size() >= std::min(letters.size(), most));
  RC_ASSERT(left.size() <= most + firing);
}

}  // namespace
}  // namespace verbena::test
