#include "transfer/verbs/link_watch.hpp"

#include <gtest/gtest.h>

namespace verbena::transfer {
namespace {

MonoTime at_second(int second) { return MonoTime() + std::chrono::seconds(100 + second); }

TEST(LinkWatch, AsksOnceAfterWhatWasSentAndThenRests) {
  LinkWatch watch(std::chrono::seconds(8));
  EXPECT_EQ(watch.check(at_second(0)), LinkWatch::Action::wait);
  EXPECT_EQ(watch.next_check(), kNever);
  watch.on_posted();
  EXPECT_EQ(watch.check(at_second(50)), LinkWatch::Action::wait);
  EXPECT_EQ(watch.next_check(), at_second(52));
  EXPECT_EQ(watch.check(at_second(52)), LinkWatch::Action::ask);
  watch.on_asked(at_second(52));
  watch.on_answer();
  EXPECT_EQ(watch.check(at_second(500)), LinkWatch::Action::wait);
  EXPECT_EQ(watch.next_check(), kNever);
}

TEST(LinkWatch, GivesUpOnlyWhenNothingCompletesForTheWholeTimeout) {
  LinkWatch watch(std::chrono::seconds(8));
  watch.on_asked(at_second(0));
  watch.on_completion();
  EXPECT_EQ(watch.check(at_second(20)), LinkWatch::Action::wait);
  watch.on_posted();
  EXPECT_EQ(watch.check(at_second(27)), LinkWatch::Action::wait);
  EXPECT_EQ(watch.check(at_second(28)), LinkWatch::Action::give_up);
}

TEST(LinkWatch, LeavesThePeerTimeToSayWhyItDisconnected) {
  LinkWatch watch(std::chrono::seconds(8));
  watch.on_disconnected(at_second(0));
  watch.on_disconnected(at_second(1));
  EXPECT_EQ(watch.check(at_second(1)), LinkWatch::Action::wait);
  EXPECT_EQ(watch.check(at_second(2)), LinkWatch::Action::give_up);
}

}  // namespace
}  // namespace verbena::transfer
