#include "run/causes/causes.hpp"

#include <gmock/gmock.h>

#include <cerrno>

#include "base/units.hpp"
#include "model/resource_set.hpp"
#include "run/watch/tcp_table.hpp"

namespace verbena::run {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using Kind = FailedCall::Kind;
using Refusal = FailedCall::Refusal;

const WallTime kEnd{24h};

// mlx5_0/1 has 198.51.100.1 at GID index 3, and a route to its own subnet only.
Scene roce_node() {
  const Gid gid{3, "0000:0000:0000:0000:0000:ffff:c633:6401", GidType::roce_v2, std::string("eth0")};
  return {.state = {.ports = {{.device = "mlx5_0", .is_roce = true, .gids = std::vector{gid}}}},
          .has_gpus = true,
          .has_route = [](const Gid&, const std::string& peer) { return peer.starts_with("198.51.100."); }};
}

Observation run_with(std::vector<FailedCall> calls, int status = 1) {
  return {.host = "gpu001", .span = {{}, kEnd}, .ending = {status}, .failed_calls = std::move(calls)};
}

FailedCall registering(int error, std::uint64_t memlock_bytes, Refusal refusal = Refusal::pin) {
  return {.name = "ibv_reg_mr",
          .kind = Kind::register_memory,
          .refusal = refusal,
          .error = error,
          .last_time = kEnd,
          .bytes = kMiB,
          .rounded_bytes = kMiB,
          .pinned_bytes = 8 * kMiB,
          .memlock_bytes = memlock_bytes};
}

FailedCall connecting(int error, std::optional<unsigned> gid_index, std::string peer,
                      Kind kind = Kind::address_peer) {
  return {.name = "ibv_modify_qp",
          .kind = kind,
          .error = error,
          .last_time = kEnd,
          .device = "mlx5_0",
          .port = 1,
          .gid_index = gid_index,
          .peer = std::move(peer)};
}

std::string first_cause(const Observation& seen, const Scene& scene = roce_node()) {
  const auto found = causes_seen(seen, scene);
  return found.empty()
             ? "none"
             : std::string(to_string(found[0].cause)) + " " + std::string(to_string(found[0].certainty));
}

TEST(KernelCauses, EachRefusalNamesItsLimit) {
  FailedCall exempt = registering(ENOMEM, 0);
  exempt.exempt_from_memlock = true;
  const std::pair<FailedCall, const char*> rows[] = {
      {registering(ENOMEM, 8 * kMiB), "memlock shown"},
      {registering(ENOMEM, 8 * kMiB, Refusal::none), "memlock shown"},
      {registering(EPERM, 0), "memlock shown"},
      {registering(ENOMEM, kGiB), "memlock likely"},
      {registering(ENOMEM, kGiB, Refusal::none), "object_limit likely"},
      {registering(ENOMEM, kUnlimited), "application likely"},
      {exempt, "application likely"},
      {registering(EFAULT, kUnlimited), "gpu_memory likely"},
      {registering(EAGAIN, 0, Refusal::cgroup), "cgroup_limit shown"},
      {registering(EOPNOTSUPP, 0, Refusal::none), "none"},
      {connecting(EINVAL, 200, "198.51.100.2"), "gid shown"},
      {connecting(EINVAL, 3, "fe80::2"), "gid shown"},
      {connecting(EINVAL, {}, ""), "gid likely"},
      {connecting(ETIMEDOUT, 3, "::"), "gid shown"},
      {connecting(EINVAL, 3, "198.51.100.2"), "none"},
      {connecting(ETIMEDOUT, 3, "203.0.113.2"), "routing shown"},
      {connecting(ETIMEDOUT, 3, "198.51.100.2"), "routing likely"},
      {connecting(ENETUNREACH, {}, "203.0.113.2", Kind::resolve), "routing shown"},
  };
  for (const auto& [call, expected] : rows)
    EXPECT_EQ(first_cause(run_with({call})), expected) << call.name << " " << call.error << " " << call.peer;
}

TEST(KernelCauses, WhatTheCommandLivedThroughCountsForLess) {
  FailedCall call = registering(ENOMEM, 8 * kMiB);
  call.last_time = kEnd - 10min;
  EXPECT_EQ(first_cause(run_with({call})), "memlock likely");
  call.last_time = kEnd - 2h;
  EXPECT_EQ(first_cause(run_with({call})), "memlock possible");
  Observation went_well = run_with({call}, 0);
  went_well.sightings.used_rdma = true;
  EXPECT_EQ(first_cause(went_well), "none");
  call.overcome = true;
  EXPECT_EQ(first_cause(run_with({call})), "none");
}

TEST(KernelCauses, AProbeCountsOnlyJustBeforeAFailure) {
  FailedCall probe = connecting(ENODEV, {}, "192.0.2.1", Kind::resolve);
  EXPECT_EQ(first_cause(run_with({probe}, 0)), "none");
  probe.last_time = kEnd - 5min;
  EXPECT_EQ(first_cause(run_with({probe})), "none");
}

TEST(KernelCauses, ManyRanksMakeOneCandidate) {
  const auto found = causes_seen(run_with(std::vector(64, registering(ENOMEM, 8 * kMiB))), roce_node());
  ASSERT_EQ(found.size(), 1U);
  EXPECT_THAT(found[0].summary,
              HasSubstr("pinning 1 MiB, on top of 8 MiB, would pass its memlock limit of 8 MiB"));
  EXPECT_EQ(found[0].evidence.size(), 4U);
}

TEST(MissingRoutes, OnlyThisNodesGidsAreLookedUp) {
  const auto cause_for = [](const char* local, const char* peer) {
    Observation seen = run_with({});
    seen.log.files = {{.name = "output"}};
    seen.log.events = {
        {.symptom = explain::Symptom::connect_failed, .local = {.gid = local}, .peer = {.gid = peer}}};
    return first_cause(seen);
  };
  EXPECT_EQ(cause_for("198.51.100.1", "203.0.113.2"), "routing shown");
  EXPECT_EQ(cause_for("198.51.100.1", "198.51.100.2"), "none");
  EXPECT_EQ(cause_for("198.51.100.7", "203.0.113.2"), "none");
  EXPECT_EQ(cause_for("198.51.100.1", ""), "none");
}

Observation over_tcp(std::string library, std::map<std::string, std::string, std::less<>> variables = {}) {
  Observation seen = run_with({}, 0);
  seen.sightings.tcp = {.command = "train", .library = std::move(library), .variables = std::move(variables)};
  return seen;
}

TEST(TcpFallback, NeedsAJobThatSpansNodesAndDidNotAskForIt) {
  const std::pair<Observation, bool> rows[] = {
      {over_tcp("libucp"), true},
      {over_tcp("libucp", {{"UCX_TLS", "rc_x,tcp"}}), true},
      {over_tcp("libucp", {{"UCX_TLS", "^cuda"}}), true},
      {over_tcp("libucp", {{"UCX_TLS", "tcp,sm"}}), false},
      {over_tcp("libucp", {{"UCX_TLS", "^ib"}}), false},
      {over_tcp("libfabric", {{"FI_PROVIDER", "tcp;ofi_rxm"}}), false},
      {over_tcp("libmpi", {{"OMPI_MCA_btl", "self,tcp"}}), false},
      {over_tcp("libmpi", {{"SLURM_JOB_NUM_NODES", "1"}}), false},
      {over_tcp("libnccl"), false},
      {over_tcp("libnccl", {{"WORLD_SIZE", "8"}, {"LOCAL_WORLD_SIZE", "8"}, {"SLURM_JOB_NUM_NODES", "2"}}),
       false},
      {over_tcp("libnccl", {{"WORLD_SIZE", "16"}, {"LOCAL_WORLD_SIZE", "8"}}), true},
      {over_tcp("libnccl", {{"SLURM_JOB_NUM_NODES", "2"}, {"NCCL_IB_DISABLE", "1"}}), false},
  };
  for (const auto& [seen, is_named] : rows) {
    EXPECT_EQ(first_cause(seen), is_named ? "tcp_fallback likely" : "none")
        << testing::PrintToString(seen.sightings.tcp->variables);
  }
}

TEST(TcpFallback, IsNoneBesideRdmaOrOnANodeWithout) {
  Observation seen = over_tcp("libucp");
  EXPECT_EQ(first_cause(seen, Scene()), "none");
  seen.sightings.used_rdma = true;
  EXPECT_EQ(first_cause(seen), "none");
}

TEST(TcpFallback, NamesTheRefusalBehindIt) {
  Observation seen = over_tcp("libucp");
  seen.failed_calls = std::vector{registering(EPERM, 0)};
  EXPECT_EQ(first_cause(seen), "tcp_fallback shown");
  EXPECT_THAT(causes_seen(seen, roce_node())[0].summary, HasSubstr("memlock limit is 0"));
}

TEST(TcpTable, KeepsOnlyBulkConnectionsToOtherHostsJobs) {
  const auto row = [](const std::string& remote, int inode, int window) {
    return "0: 010200C0:9C40 " + remote + " 01 00000000:00000000 00:00000000 00000000 1000 0 " +
           std::to_string(inode) + " 1 0000000000000000 20 4 30 " + std::to_string(window) + " -1\n";
  };
  const std::string table = "sl local_address rem_address st\n" + row("020200C0:9C41", 1, 90) +
                            row("020200C0:9C41", 2, 10) + row("020200C0:01BB", 3, 90) +
                            row("010200C0:9C41", 4, 90) + row("0100007F:9C41", 5, 90) + row("zz", 6, 90);
  EXPECT_THAT(bulk_connections(table), testing::ElementsAre(testing::Pair(1, "192.0.2.2")));
}

}  // namespace
}  // namespace verbena::run
