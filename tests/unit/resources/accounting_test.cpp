#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "derive/resources/growth.hpp"
#include "render/resource_changes.hpp"
#include "render/resources/accounts.hpp"
#include "unit/resources/sample.hpp"

namespace verbena {
namespace {

using enum ResourceKind;
using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr const char* kJobCgroup = "/slurm/uid_1/job_7/step_0";

// Each holder is an owner with its first MR's id and its number of MRs.
DeviceResources with_mrs(const std::string& name,
                         const std::vector<std::tuple<Owner, std::uint32_t, std::uint32_t>>& holders,
                         bool whole = true) {
  HoldingsBuilder builder;
  for (const auto& [owner, first, count] : holders) sample::add_mrs(builder, owner, first, count);
  if (!whole) builder.mark_incomplete(mr, {Cause::timed_out, "too slow"});
  return sample::device(name, builder);
}

TEST(Accounting, PinnedBytesCountOnceForAProcessOnTwoDevices) {
  const Owner first = sample::process(10, kJobCgroup);
  const Accounts accounts =
      account(ResourceSet{{with_mrs("a", {{first, 0, 2}, {sample::process(11, kJobCgroup), 2, 1}}),
                           with_mrs("b", {{first, 0, 4}})}});
  ASSERT_EQ(accounts.jobs.size(), 1U);
  EXPECT_EQ(accounts.jobs[0].tally.counts[mr], 7U);
  EXPECT_TRUE(accounts.jobs[0].tally.mr_bytes.is(7U * 4096));
  EXPECT_TRUE(accounts.jobs[0].pinned_bytes.is(2U * 8192));
  EXPECT_EQ(accounts.owners[0].tally.counts[mr], 6U);
  EXPECT_EQ(accounts.limits.at(0).fraction(), 0.5);
}

TEST(Accounting, AFilterKeepsTheDevicesOwnCounts) {
  const ResourceSet set{
      {with_mrs("a", {{sample::process(10, kJobCgroup), 0, 2}, {sample::process(11), 2, 5}})}};
  const Accounts accounts = account(set, {.jobs = {"7"}});
  EXPECT_EQ(accounts.devices[0].listed->counts[mr], 2U);
  EXPECT_TRUE(accounts.devices[0].counts[mr].is(7U));
  EXPECT_TRUE(account(set, {.jobs = {"7"}, .pids = {11}}).owners.empty());
}

TEST(Accounting, APartialSumIsNeverShownAsATotal) {
  const Accounts accounts =
      account(ResourceSet{{with_mrs("a", {{sample::process(10), 0, 3}}), with_mrs("b", {}, false)}});
  EXPECT_TRUE(accounts.incomplete);
  EXPECT_FALSE(accounts.devices[0].owners[0].tally.is_partial());
  EXPECT_THAT(render_accounts({accounts}, {}), testing::AllOf(HasSubstr(">=3"), HasSubstr("too slow")));
}

TEST(Accounting, OneMrOfUnknownLengthMakesTheBytesUnknown) {
  HoldingsBuilder builder;
  sample::add_mrs(builder, sample::process(10), 0, 2);
  builder.add(mr, {9, 0});
  EXPECT_FALSE(account(ResourceSet{{sample::device("a", builder)}}).owners[0].tally.mr_bytes);
}

TEST(Accounting, AnExemptProcessHasNoMemlockLimit) {
  Owner root = sample::process(10);
  root.memlock_exempt = true;
  EXPECT_TRUE(account(ResourceSet{{with_mrs("a", {{root, 0, 1}})}}).limits.empty());
}

TEST(Holdings, ObjectsOfAnExitedThreadGoToTheHolderOfTheirContext) {
  HoldingsBuilder builder;
  const std::uint32_t alive = builder.owner_index(sample::process(10));
  const std::uint32_t nameless = builder.owner_index({OwnerKind::other_namespace});
  builder.add(ctx, {5, alive});
  builder.add(pd, {1, nameless, 5});
  builder.add(pd, {2, nameless, 6});
  builder.add(mr, {0, nameless, 1});
  builder.add(mr, {1, nameless, 2});
  const Holdings holdings = builder.build();
  EXPECT_EQ(holdings.objects[mr][0].owner, alive);
  EXPECT_EQ(holdings.objects[mr][1].owner, nameless);
}

TEST(Growth, IsTheMeanOfTheLastMinute) {
  GrowthWindow window;
  const auto rate_at = [&](Duration time, std::uint32_t mrs) {
    const Accounts accounts = account(ResourceSet{{with_mrs("a", {{sample::process(10), 0, mrs}})}});
    return window.add(accounts, MonoTime(time)).of(accounts.owners[0], nullptr).counts[mr];
  };
  EXPECT_EQ(rate_at(0s, 1), std::nullopt);
  EXPECT_EQ(rate_at(30s, 11), 20.0);
  EXPECT_EQ(rate_at(90s, 11), 0.0);
}

TEST(Changes, TellWhatWasLeftBehindThoughTheCountIsTheSame) {
  const Owner owner = sample::process(10, kJobCgroup);
  const auto changes =
      compare_resources({{with_mrs("a", {{owner, 0, 3}})}}, {{with_mrs("a", {{owner, 2, 3}})}});
  EXPECT_FALSE(changes.devices[0].change.any());
  EXPECT_EQ(changes.devices[0].owners.at(0).left_behind[mr], 2U);
  EXPECT_THAT(render_resource_changes(changes, {}), testing::ContainsRegex("slurm:7 +2 mr"));
}

TEST(Changes, AReusedPidIsAnotherProcessAndARenamedDeviceTheSame) {
  ResourceSet before{{with_mrs("a", {{sample::process(10), 0, 3}})}};
  ResourceSet after{{with_mrs("b", {{sample::process(10, "/", 999), 0, 5}})}};
  before.devices[0].key = after.devices[0].key = "pci:1";
  const auto changes = compare_resources(before, after);
  ASSERT_EQ(changes.devices.size(), 1U);
  EXPECT_EQ(changes.devices[0].change.counts[mr], 2);
  EXPECT_EQ(changes.devices[0].owners.at(0).presence, Presence::appeared);
  EXPECT_EQ(changes.devices[0].owners.at(1).change.counts[mr], -3);
}

TEST(Changes, WhatWasNotReadHasNotBeenFreed) {
  const ResourceSet before{{with_mrs("a", {{sample::process(10), 0, 3}})}};
  const auto unread = compare_resources(before, {.incomplete = Error{Cause::timed_out}});
  EXPECT_FALSE(unread.any());
  EXPECT_FALSE(unread.problems.empty());
  EXPECT_TRUE(compare_resources(before, {{with_mrs("a", {}, false)}}).devices[0].owners.empty());
  EXPECT_EQ(compare_resources(before, {}).devices[0].presence, Presence::gone);
}

}  // namespace
}  // namespace verbena
