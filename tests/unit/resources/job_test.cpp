#include "model/job.hpp"

#include <gtest/gtest.h>

namespace verbena {
namespace {

TEST(Job, EachKindOfCgroupPath) {
  const std::pair<const char*, const char*> cases[] = {
      {"/system.slice/slurmstepd.scope/job_42/step_0/user/task_1", "slurm:42"},
      {"/system.slice/n1_slurmstepd.scope/sEKNKTV3WPV500/step_0", "slurm:sEKNKTV3WPV500"},
      {"/slurm_n1/uid_1000/job_7/step_batch", "slurm:7"},
      {"/system.slice/slurmstepd.scope/system", "unit:slurmstepd.scope"},
      {"/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod1a_2b.slice/crio-ab.scope",
       "pod:1a-2b"},
      {"/kubepods/besteffort/pod1a-2b/abcdef", "pod:1a-2b"},
      {"/../../pod1a-2b/abcdef", "pod:1a-2b"},
      {"/docker/abc123", "container:abc123"},
      {"/system.slice/docker-abc123.scope", "container:abc123"},
      {"/system.slice/podman.service", "unit:podman.service"},
      {"/user.slice/user-1.slice/user@1.service/app.slice/train.service", "unit:train.service"},
      {"/batch/job_9", ""},
      {"/", ""},
      {"", ""}};
  for (const auto& [path, job] : cases) EXPECT_EQ(job_of_cgroup(path).value_or(""), job) << path;
}

TEST(Job, UnderCgroupV1TheMostTellingHierarchyNamesIt) {
  const auto membership = parse_cgroup_membership(
      "5:rdma:/limited\n4:cpu,cpuacct:/slurm/uid_1/job_9/step_0\n0::/system.slice/slurmd.service\n");
  EXPECT_EQ(job_of_cgroup(membership.job_path), "slurm:9");
  EXPECT_EQ(membership.rdma_path, "/limited");
  EXPECT_TRUE(membership.rdma_is_v1);
  EXPECT_EQ(parse_cgroup_membership("0::/a:b (deleted)\n").rdma_path, "/a:b");
}

TEST(Job, MatchesWhatUsersType) {
  for (const char* wanted : {"slurm:42", "42", "slurm:*"})
    EXPECT_TRUE(job_matches(wanted, "slurm:42")) << wanted;
  EXPECT_FALSE(job_matches("42", "slurm:421"));
  EXPECT_TRUE(job_matches("train", "unit:train.service"));
  EXPECT_TRUE(job_matches("0123456789ab", "container:0123456789abcdef"));
}

TEST(Job, ASluidGivesWayToItsNumberAndBothFindTheJob) {
  const std::string folder = "/system.slice/slurmstepd.scope/sEKNKTV3WPV500";
  const std::string task = folder + "/step_0/user/task_1";
  EXPECT_EQ(sluid_folder_of(task), folder);
  EXPECT_EQ(job_of_cgroup(task, 42), "slurm:42");
  EXPECT_EQ(job_of_cgroup("/system.slice/slurmstepd.scope", 42), "unit:slurmstepd.scope");
  EXPECT_EQ(full_job_name(task, {}), "slurm:sEKNKTV3WPV500");
  const std::string full = full_job_name(task, 42).value_or("");
  for (const char* wanted : {"42", "slurm:42", "slurm:4?", "slurm:*"}) {
    EXPECT_TRUE(job_matches(wanted, full)) << wanted;
    EXPECT_EQ(shown_job_name(full, wanted), "slurm:42");
  }
  for (const char* wanted : {"sEKNKTV3WPV500", "slurm:sEKNKTV3WPV500"}) {
    EXPECT_TRUE(job_matches(wanted, full)) << wanted;
    EXPECT_EQ(shown_job_name(full, wanted), "slurm:sEKNKTV3WPV500");
  }
  for (const char* wanted : {"4", "421", "sEKNKTV3WPV501"}) EXPECT_FALSE(job_matches(wanted, full)) << wanted;
  EXPECT_EQ(shown_job_name(full, {}), "slurm:42");
}

TEST(Job, APodIsFoundByItsUidAndByItsName) {
  const std::string full = with_pod_name("pod:1a-2b", PodName{"ml", "trainer-0"});
  EXPECT_EQ(shown_job_name(full, {}), "pod:1a-2b");
  EXPECT_EQ(job_label("pod:1a-2b", pod_name_in(full)), "pod:ml/trainer-0");
  for (const char* wanted : {"1a-2b", "pod:1a*", "ml/trainer-0", "pod:ml/*", "*/trainer-?", "trainer-0"})
    EXPECT_TRUE(job_matches(wanted, full)) << wanted;
  for (const char* wanted : {"ml", "pod:m*", "web/trainer-0", "trainer", "1a-2b/ml/trainer-0"})
    EXPECT_FALSE(job_matches(wanted, full)) << wanted;
  EXPECT_FALSE(pod_name_in("slurm:42/sEKNKTV3WPV500"));
}

TEST(Job, APodsNameAloneMustMeanOneJob) {
  const std::vector<std::string> jobs{"pod:1/ml/a",  "pod:2/ml/a",    "pod:3/ml/b",
                                      "pod:4/web/b", "pod:5/ml/cron", "unit:cron.service"};
  for (const char* wanted : {"a", "ml/b", "*/b", "pod:cron", "nothing"})
    EXPECT_TRUE(check_job_is_unambiguous(wanted, jobs)) << wanted;
  for (const char* wanted : {"b", "pod:b", "cron"})
    EXPECT_FALSE(check_job_is_unambiguous(wanted, jobs)) << wanted;
}

}  // namespace
}  // namespace verbena
