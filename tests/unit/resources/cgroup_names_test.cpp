#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "collect/resources/cgroup_namespace.hpp"
#include "collect/resources/slurm_job_ids.hpp"

namespace verbena {
namespace {

using namespace std::string_literals;

class CgroupNames : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(folder_ + path).parent_path());
    std::ofstream(folder_ + path) << text;
  }
  void place(const std::string& cgroup, const std::string& pids) const {
    write("/sys/fs/cgroup" + cgroup + "/cgroup.procs", pids);
  }
  Root root() const { return Root(folder_); }
  SlurmJobIds job_ids() const { return SlurmJobIds({.root = root(), .use_kernel = false}); }

 private:
  std::string folder_ = testing::TempDir() + "cgroups-XXXXXX";
};

TEST_F(CgroupNames, PathsOutsideTheNamespaceLeadFromTheTopOfTheMount) {
  write("/sys/fs/cgroup/cgroup.controllers", "rdma");
  place("/kubepods/burstable/podA/agent", "170\n");
  place("/kubepods/burstable/podB/agent/inner", "3\n17\n");
  const CgroupNamespace inside(root(), 17, "0::/inner\n");
  const std::pair<std::string, const char*> cases[] = {
      {"/", "/kubepods/burstable/podB/agent"},   {"/inner", "/kubepods/burstable/podB/agent/inner"},
      {"/..", "/kubepods/burstable/podB"},       {"/../..a", "/kubepods/burstable/podB/..a"},
      {"/../../../podC/x", "/kubepods/podC/x"},  {"/../../../..", "/"},
      {"/../../../../../x", "/../../../../../x"}};
  for (const auto& [seen, real] : cases) {
    EXPECT_EQ(inside.membership("0::" + seen).rdma_path, real);
    EXPECT_EQ(inside.membership("0::" + seen).job_path, real);
  }
}

TEST_F(CgroupNames, PathsStayWhereTheMountBeginsAtTheNamespaceOrLacksTheReader) {
  write("/sys/fs/cgroup/cgroup.controllers", "rdma");
  place("/a", "17\n");
  for (const unsigned pid : {17, 18}) {
    const CgroupNamespace same(root(), pid, "0::/a\n");
    for (const std::string path : {"/", "/a", "/../b"})
      EXPECT_EQ(same.membership("0::" + path).rdma_path, path);
  }
}

TEST_F(CgroupNames, EachHierarchyOfVersionOneHasARootOfItsOwn) {
  place("/rdma/limited/agent", "17\n");
  place("/cpu,cpuacct/kubepods/podA/agent", "17\n");
  const CgroupNamespace inside(root(), 17, "5:rdma:/\n4:cpu,cpuacct:/\n0::/\n");
  const auto other = inside.membership("5:rdma:/../train\n4:cpu,cpuacct:/../../../slurm/uid_1/job_9\n0::/\n");
  EXPECT_EQ(other.rdma_path, "/limited/train");
  EXPECT_EQ(other.job_path, "/slurm/uid_1/job_9");
}

constexpr const char* kSluidJob = "/system.slice/slurmstepd.scope/sEKNKTV3WPV500";

TEST_F(CgroupNames, TheTitleOfAnyStepGivesTheNumberWhateverATaskClaims) {
  place(kSluidJob + "/step_0/user/task_0"s, "30\n");
  write("/proc/30/environ", "SLURM_JOB_ID=666\0"s);
  place(kSluidJob + "/step_0/slurm"s, "20\n");
  place(kSluidJob + "/step_batch/slurm"s, "21\n");
  for (const char* title :
       {"slurmstepd: [77.batch]", "slurmstepd: [77.extern stepmgr]", "slurmstepd: [77.0+1] "}) {
    write("/proc/21/cmdline", title + "\0\0"s);
    EXPECT_EQ(job_ids().find(kSluidJob + "/step_0/user/task_0"s), 77U) << title;
  }
}

TEST_F(CgroupNames, WithoutATitleATaskOfThatSameJobGivesTheNumber) {
  place(kSluidJob + "/step_0/user/task_0"s, "30\n31\n");
  write("/proc/30/environ", "SLURM_JOB_ID=78\0SLURM_JOB_SLUID=sEKNKTV3WPV600\0"s);
  EXPECT_EQ(job_ids().find(kSluidJob), std::nullopt);
  write("/proc/31/environ", "A=SLURM_JOB_ID=1\0SLURM_JOB_ID=77\0"s);
  EXPECT_EQ(job_ids().find(kSluidJob), 77U);
}

TEST_F(CgroupNames, AJobKeepsItsNumberWhenItsSlurmstepdHasGone) {
  place(kSluidJob + "/step_0/slurm"s, "20\n");
  write("/proc/20/cmdline", "slurmstepd: [77.0]");
  SlurmJobIds ids = job_ids();
  EXPECT_EQ(ids.find(kSluidJob), 77U);
  place(kSluidJob + "/step_0/slurm"s, "");
  EXPECT_EQ(ids.find("/system.slice/slurmstepd.scope/sEKNKTV3WPV600"), std::nullopt);
  EXPECT_EQ(ids.find(kSluidJob + "/step_0/user"s), 77U);
}

}  // namespace
}  // namespace verbena
