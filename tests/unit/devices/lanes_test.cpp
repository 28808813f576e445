#include "collect/lanes.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <thread>

namespace verbena {
namespace {

constexpr Duration kBrief = std::chrono::milliseconds(30);
constexpr Duration kAmple = std::chrono::seconds(60);

class LanesTest : public testing::Test {
 protected:
  ~LanesTest() override { release(); }

  void release() {
    if (!std::exchange(released_, true)) gate_.set_value();
  }
  Lanes::Job hanging(const std::string& lane) {
    return {lane, "device", lane, kBrief, [open = open_] {
              open.wait();
              return Result<>();
            }};
  }
  Lanes::Job counting(const std::string& lane, const std::string& name) {
    return {lane, "device", name, kAmple, [runs = runs_] {
              ++*runs;
              return Result<>();
            }};
  }
  static Lanes::Job child(const std::string& parent, Lanes::Job job) {
    job.parent = parent;
    return job;
  }
  void hang_children(const std::string& parent, unsigned count) {
    for (unsigned i = 0; i < count; ++i) {
      Lanes::Job job = child(parent, hanging(parent + "vf" + std::to_string(i)));
      job.work = [hangs = hangs_, work = job.work] {
        ++*hangs;
        return work();
      };
      lanes_.submit(std::move(job));
    }
  }

  std::shared_ptr<std::atomic<unsigned>> hangs_ = std::make_shared<std::atomic<unsigned>>(0);
  std::promise<void> gate_;
  std::shared_future<void> open_ = gate_.get_future().share();
  bool released_ = false;
  std::shared_ptr<std::atomic<int>> runs_ = std::make_shared<std::atomic<int>>(0);
  Lanes lanes_;
};

TEST_F(LanesTest, ManyHungLanesHoldUpNoOther) {
  for (int i = 0; i < 20; ++i) lanes_.submit(hanging("sick" + std::to_string(i)));
  for (int i = 0; i < 20; ++i)
    lanes_.submit(counting("well" + std::to_string(i), "well" + std::to_string(i)));
  EXPECT_TRUE(lanes_.wait());
  EXPECT_EQ(*runs_, 20);
  EXPECT_TRUE(lanes_.stuck("device", "sick19"));
  EXPECT_FALSE(lanes_.stuck("device", "well19"));
}

TEST_F(LanesTest, ACallerThatOnlyPollsIsServedToo) {
  for (int i = 0; i < 5; ++i) lanes_.submit(hanging("sick" + std::to_string(i)));
  lanes_.submit(counting("well", "well"));
  while (!lanes_.wait(mono_now())) std::this_thread::sleep_for(kBrief);
  EXPECT_EQ(*runs_, 1);
}

TEST_F(LanesTest, AStuckLaneRunsNothingUntilItReturns) {
  lanes_.submit(hanging("pf"));
  lanes_.submit(counting("pf", "vf"));
  lanes_.wait();
  EXPECT_FALSE(lanes_.submit(hanging("pf")));
  EXPECT_TRUE(lanes_.stuck("device", "vf"));
  EXPECT_EQ(*runs_, 0);
  EXPECT_EQ(lanes_.statuses().at(0).error->cause, Cause::timed_out);
  release();
  while (lanes_.stuck("device", "pf")) std::this_thread::sleep_for(kBrief);
  lanes_.wait();
  EXPECT_EQ(*runs_, 1);
  EXPECT_FALSE(lanes_.statuses().at(0).error);
}

TEST_F(LanesTest, PastTheCapOnThreadsWaitingStillEnds) {
  for (unsigned i = 0; i < Lanes::kMostThreads; ++i) lanes_.submit(hanging("sick" + std::to_string(i)));
  lanes_.submit(counting("late", "late"));
  EXPECT_TRUE(lanes_.wait());
  EXPECT_EQ(*runs_, 0);
  EXPECT_TRUE(lanes_.stuck("device", "late"));
}

TEST_F(LanesTest, FailuresAndExceptionsAreCounted) {
  lanes_.submit({"a", "tool", "", kAmple, []() -> Result<> { throw std::runtime_error("broke"); }});
  lanes_.wait();
  const SourceStatus status = lanes_.statuses().at(0);
  EXPECT_EQ(status.failures, 1U);
  EXPECT_EQ(status.error->message, "broke");
  EXPECT_FALSE(status.last_success);
  lanes_.forget("tool", "");
  EXPECT_TRUE(lanes_.statuses().empty());
}

TEST_F(LanesTest, HungChildrenHoldUpNeitherTheirParentNorASibling) {
  hang_children("pf", 40);
  lanes_.wait();
  lanes_.submit(counting("pf", "pf"));
  lanes_.submit(child("pf", counting("sibling", "sibling")));
  lanes_.wait();
  EXPECT_EQ(*runs_, 2);
}

TEST_F(LanesTest, AHungParentsChildrenAreReadButFewMayHangWithIt) {
  lanes_.submit(hanging("pf"));
  for (int i = 0; i < 30; ++i)
    lanes_.submit(child("pf", counting("well" + std::to_string(i), std::to_string(i))));
  lanes_.wait();
  EXPECT_EQ(*runs_, 30);
  hang_children("pf", 100);
  lanes_.wait();
  EXPECT_LE(*hangs_, Lanes::kMostBesideParent);
  EXPECT_TRUE(lanes_.stuck("device", "pfvf99"));
  release();
  while (*hangs_ < 100) lanes_.wait();
}

TEST_F(LanesTest, AThousandHungChildrenLeaveThreadsForAllElse) {
  hang_children("first", 200);
  lanes_.submit(child("other", counting("cousin", "cousin")));
  lanes_.wait();
  EXPECT_EQ(*runs_, 1);
  for (int i = 0; i < 8; ++i) hang_children("pf" + std::to_string(i), 100);
  lanes_.submit(counting("first", "first"));
  lanes_.wait();
  EXPECT_EQ(*runs_, 2);
  EXPECT_LE(*hangs_, Lanes::kMostChildren);
  release();
  while (*hangs_ < 1000) lanes_.wait();
}

}  // namespace
}  // namespace verbena
