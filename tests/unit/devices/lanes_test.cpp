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

}  // namespace
}  // namespace verbena
