// What a log alone can show.
#include <random>

#include "unit/explain/jobs.hpp"

namespace verbena::explain {
namespace {

using testing::Contains;
using testing::Not;

std::string port_event(int node, std::string_view what, int process = 0, std::optional<Duration> after = {}) {
  return nccl(node, fmt::format("WARN NET/IB : mlx5_0:1 Got async event : {}", what), after, process);
}

std::string refusal(std::string_view call, std::string_view error) {
  return nccl(1, fmt::format("WARN Call to {} failed with error {}", call, error));
}

const std::string kWatchdog = "[rank0]: Watchdog caught collective operation timeout: WorkNCCL(SeqNum=1)";

TEST(FromLog, AJobThatLivesThroughItsWarningsHasNoVerdict) {
  const Lines warnings{"libibverbs: Warning: couldn't load driver 'libhfi1verbs-rdmav34.so'",
                       port_event(1, "client reregistration"),
                       port_event(1, "port error"),
                       "wandb: Network error: Connection reset by peer, retrying",
                       "Traceback (most recent call last):",
                       "ValueError: a bad sample, skipped",
                       "torch.OutOfMemoryError: CUDA out of memory. Halving the batch."};
  EXPECT_EQ(verdict_of(start(2) + warnings + steps()), "none");
  EXPECT_EQ(verdict_of(start(2) + steps() +
                       Lines{"Exception ignored in: <function __del__>",
                             "Traceback (most recent call last):", "ValueError: closed"}),
            "none");
  EXPECT_EQ(verdict_of(Lines{}), "none");
}

TEST(FromLog, AnExceptionLongBeforeTheNetworksErrorsIsNotTheCause) {
  const std::string early = format_time(kFailure - 6h) + " ValueError: no such extension";
  EXPECT_EQ(verdict_of(start(2) + Lines{early, port_event(2, "port error", 0, -5s), status(12, 1, 2, 0s)}),
            "link_down n2 mlx5_0/1 shown");
  EXPECT_THAT(verdict_of(start(2) + Lines{early, status(12, 1, 2, 0s)}), testing::EndsWith("n2 possible"));
}

TEST(FromLog, ANodeThatGoesOnToComplainHasNotDiedOfItsException) {
  const Lines lines{"n1: ValueError: no such extension", status(12, 1, 2)};
  EXPECT_THAT(verdict_of(start(2) + lines), testing::EndsWith("n2 possible"));
}

TEST(FromLog, AKernelThatTrapsAfterATimeoutIsNoFaultOfTheGpu) {
  const Inquiry inquiry = of_logs({{"DeepEP dispatch forwarder timeout (RDMA meta), channel: 3",
                                    "RuntimeError: CUDA error: unspecified launch failure"}});
  EXPECT_EQ(verdict_of(inquiry), "application possible");
  EXPECT_THAT(causes_of(inquiry), Contains(Cause::path_loss));
}

TEST(FromLog, APeerThatCannotBeMetPointsToTheRoute) {
  EXPECT_EQ(
      verdict_of(Lines{nccl(1, "WARN socketStartConnect: Connect to 192.0.2.2<1> failed : No route to host"),
                       "torch.distributed.DistBackendError: NCCL error"}),
      "routing possible");
}

TEST(FromLog, CleaningUpAfterAnExceptionIsNoSuccess) {
  EXPECT_EQ(verdict_of(Lines{"ValueError: x", nccl(1, "INFO comm 0x1 rank 0 - Destroy COMPLETE"),
                             "failed (exitcode: 1) local_rank: 0"}),
            "application shown");
}

TEST(FromLog, EightRanksThatPrintOneFallSawOne) {
  Lines once;
  for (int process = 0; process < 8; ++process) once.push_back(port_event(2, "port error", process));
  const Lines end{status(12, 1, 2)};
  EXPECT_EQ(verdict_of(start(2) + once + end), "link_down n2 mlx5_0/1 shown");
  EXPECT_EQ(verdict_of(start(2) + once + once + end), "link_flapping n2 mlx5_0/1 shown");
  EXPECT_EQ(verdict_of(start(2) + once + Lines{port_event(2, "port active")} + end),
            "link_flapping n2 mlx5_0/1 shown");
  EXPECT_EQ(verdict_of(start(2) + Lines{port_event(2, "port error", 0, -20s), status(12, 1, 2, 0s),
                                        port_event(2, "port active", 0, 9min)}),
            "link_down n2 mlx5_0/1 shown");
}

TEST(FromLog, AFallElsewhereOrLongBeforeIsOnlyPossible) {
  for (const Lines& lines : {Lines{port_event(3, "port error"), status(12, 1, 2)},
                             Lines{port_event(2, "port error", 0, -3h), status(12, 1, 2, 0s)}}) {
    const Inquiry inquiry = of_logs({start(3) + steps() + lines});
    EXPECT_EQ(verdict_of(inquiry), "path_loss n2 possible");
    EXPECT_THAT(causes_of(inquiry), Contains(Cause::link_down));
  }
}

TEST(FromLog, TheEndThatFailingPairsShareIsBlamedInAnyOrder) {
  Lines failures{status(12, 1, 4), status(12, 2, 4), status(12, 4, 5), status(12, 5, 4),
                 status(5, 1, 2),  status(5, 3, 1),  kWatchdog};
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same each run
  for (int round = 0; round < 20; ++round) {
    std::ranges::shuffle(failures, random);
    const Inquiry inquiry = of_logs({start(5) + steps() + failures});
    EXPECT_EQ(verdict_of(inquiry), "path_loss n4 mlx5_0 likely");
    EXPECT_THAT(causes_of(inquiry), Not(Contains(Cause::peer_exited)));
  }
  EXPECT_EQ(verdict_of(start(6) + steps() + Lines{status(12, 1, 2), status(12, 3, 4), status(12, 5, 6)}),
            "path_loss possible");
}

TEST(FromLog, ARankThatDiedIsTheCauseWhateverItsClockSays) {
  const Lines peers = start(3) + steps() + Lines{status(12, 1, 3, 0s), status(12, 2, 3, 1s)};
  for (const char* death : {"torch.OutOfMemoryError: CUDA out of memory.", "ValueError: loss is NaN",
                            "Fatal Python error: Segmentation fault"}) {
    const Inquiry inquiry = of_logs({peers, {format_time(kFailure + 2min) + " [rank2]: " + death}});
    EXPECT_EQ(verdict_of(inquiry), "application n3 shown") << death;
    EXPECT_TRUE(explain(inquiry).fabric_is_innocent);
  }
  EXPECT_EQ(verdict_of(peers + Lines{"srun: error: n3: task 2: Killed"}), "peer_exited n3 shown");
}

TEST(FromLog, ADeathThatFollowsTheNetworksErrorIsNotTheCause) {
  for (const char* death : {"[rank0]: ValueError: no gradients came", "srun: error: n3: task 2: Killed",
                            "[n1:5200 :0:5200] Caught signal 11"})
    EXPECT_EQ(verdict_of(start(3) + steps() + Lines{status(12, 1, 2), death}), "path_loss n2 possible")
        << death;
  EXPECT_EQ(
      verdict_of(start(3) + steps() + Lines{status(12, 1, 2), kWatchdog, "srun: error: n2: task 1: Killed"}),
      "path_loss n2 possible");
}

TEST(FromLog, ARefusedCallIsToldByItsErrno) {
  const auto after_start = [](const std::string& line) {
    return verdict_of(start(2) + Lines{line, status(12, 2, 1), "RuntimeError: could not start"});
  };
  EXPECT_EQ(after_start(refusal("ibv_reg_mr", "Cannot allocate memory")), "memlock n1 possible");
  EXPECT_EQ(after_start(refusal("ibv_create_qp", "Cannot allocate memory")), "object_limit n1 possible");
  EXPECT_EQ(after_start(refusal("ibv_create_cq", "Resource temporarily unavailable")),
            "cgroup_limit n1 likely");
  EXPECT_EQ(after_start(refusal("ibv_reg_mr_iova2", "Bad address")), "gpu_memory n1 likely");
  EXPECT_EQ(after_start(refusal("ibv_modify_qp", "No such device")), "gid n1 likely");
  EXPECT_EQ(after_start(refusal("ibv_modify_qp", "Connection timed out")), "routing n1 likely");
  EXPECT_EQ(after_start(refusal("ibv_create_cq", "Cannot allocate memory (current: 64 kbytes)")),
            "memlock n1 shown");
}

TEST(FromLog, TheStatusOfAFailedRequestComesBeforeItsPeersTimeouts) {
  const auto with = [](int number) {
    return verdict_of(start(2) + Lines{status(12, 2, 1), status(number, 1, 2)});
  };
  EXPECT_EQ(with(4), "acs_iommu n1 mlx5_0 possible");
  EXPECT_EQ(with(9), "mtu n1 mlx5_0 possible");
  EXPECT_EQ(with(13), "application n2 likely");
}

TEST(FromLog, LinkLocalGidsAreSuspectOnlyIfNothingEverWorked) {
  const Lines failure{status(12, 1, 2) + " localGid fe80::1 remoteGidsfe80::2"};
  EXPECT_EQ(verdict_of(start(2) + failure), "gid n1 mlx5_0 likely");
  EXPECT_THAT(causes_of(of_logs({start(2) + steps() + failure})), Not(Contains(Cause::gid)));
}

TEST(FromLog, SocketsAreAFaultOnlyBetweenNodesAndUnasked) {
  const Lines first{nccl(1, "INFO Failed to open libibverbs.so[.1]"), nccl(1, "INFO Using network Socket")};
  const Lines both = first + Lines{nccl(2, "INFO Using network Socket")} + steps();
  EXPECT_EQ(verdict_of(first + steps()), "none");
  EXPECT_EQ(verdict_of(Lines{nccl(1, "INFO NCCL_IB_DISABLE set by environment to 1.")} + both), "none");
  EXPECT_THAT(causes_of(of_logs({both})), testing::ElementsAre(Cause::tcp_fallback, Cause::no_provider));
  EXPECT_EQ(verdict_of(both + Lines{"n2: torch.OutOfMemoryError: CUDA out of memory."}),
            "application n2 shown");
}

TEST(FromLog, ErrorsThatOnlyFollowLeaveItOpen) {
  EXPECT_EQ(verdict_of(start(2) + steps() + Lines{kWatchdog}), "application possible");
  EXPECT_EQ(verdict_of(start(2) + Lines{nccl(1, "WARN Connection closed by remote peer n2<1>")}),
            "peer_exited n2 likely");
  const Explanation open = explain(of_logs({start(2) + steps() + Lines{status(12, 1, 2)}}));
  EXPECT_THAT(open.next_step, testing::HasSubstr("--nodes n2,n1"));
  EXPECT_FALSE(open.fabric_is_innocent);
}

}  // namespace
}  // namespace verbena::explain
