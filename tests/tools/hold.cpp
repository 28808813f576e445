// Holds a known number of RDMA resources until it is killed.
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <latch>
#include <map>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace {

constexpr const char* kUsage = R"(usage: hold DEVICE [options]
Opens DEVICE once, makes the resources, prints "ready PID" and waits.
  --pds N, --cqs N             default 1
  --qps N, --mrs N, --srqs N   default 0
  --mr-bytes N                 default 4096
  --threads N                  each of N extra threads makes all of the above, and the main one none
  --leak N                     then register N more MRs a second
  --name NAME                  the process's name
  --detach                     when ready, go on in the background
)";

struct Plan {
  std::string device;
  std::string name;
  bool detach = false;
  unsigned pds = 1, cqs = 1, qps = 0, mrs = 0, srqs = 0, mr_bytes = 4096, threads = 0, leak = 0;
};

[[noreturn]] void refuse_usage() {
  std::fputs(kUsage, stderr);
  _exit(2);
}

template <typename T>
T* made(T* object, const char* what) {
  if (object != nullptr) return object;
  std::perror(what);
  _exit(1);
}

unsigned parse_count(std::string_view text) {
  unsigned count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc{} || end != text.end()) refuse_usage();
  return count;
}

Plan parse_plan(const std::vector<std::string_view>& words) {
  Plan plan;
  const std::map<std::string_view, unsigned*> counts = {
      {"--pds", &plan.pds},         {"--cqs", &plan.cqs},   {"--qps", &plan.qps},
      {"--mrs", &plan.mrs},         {"--srqs", &plan.srqs}, {"--mr-bytes", &plan.mr_bytes},
      {"--threads", &plan.threads}, {"--leak", &plan.leak}};
  for (size_t at = 0; at < words.size(); ++at) {
    const std::string_view word = words[at];
    const bool has_value = at + 1 < words.size();
    if (word == "--detach") {
      plan.detach = true;
    } else if (word == "--name" && has_value) {
      plan.name = words[++at];
    } else if (counts.contains(word) && has_value) {
      *counts.at(word) = parse_count(words[++at]);
    } else if (!word.starts_with('-') && plan.device.empty()) {
      plan.device = word;
    } else {
      refuse_usage();
    }
  }
  const bool lacks_pd = plan.pds == 0 && plan.qps + plan.mrs + plan.srqs + plan.leak > 0;
  if (plan.device.empty() || lacks_pd || (plan.cqs == 0 && plan.qps > 0)) refuse_usage();
  return plan;
}

// The kernel records the creator of each resource, so the fork must come before any is made.
// Returns, in the child, the descriptor on which the parent waits for the "ready" line.
int fork_into_background() {
  int ends[2];
  if (pipe(ends) != 0) _exit(1);
  if (fork() == 0) {
    setsid();
    return ends[1];
  }
  close(ends[1]);
  char line[32];
  const ssize_t length = read(ends[0], line, sizeof line);
  _exit(length > 0 && write(STDOUT_FILENO, line, static_cast<size_t>(length)) == length ? 0 : 1);
}

ibv_context* open_named(const std::string& name) {
  for (ibv_device** next = made(ibv_get_device_list(nullptr), "device list"); *next != nullptr; ++next) {
    if (name == ibv_get_device_name(*next)) return made(ibv_open_device(*next), "ibv_open_device");
  }
  std::fprintf(stderr, "hold: there is no device %s\n", name.c_str());
  _exit(1);
}

// All regions cover the same pages, so that many of them cost little memory.
void register_region(ibv_pd* pd, const Plan& plan) {
  static void* const pages =
      mmap(nullptr, plan.mr_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  made(ibv_reg_mr(pd, pages, plan.mr_bytes, IBV_ACCESS_LOCAL_WRITE), "ibv_reg_mr");
}

ibv_pd* make_resources(ibv_context* context, const Plan& plan) {
  ibv_pd* pd = nullptr;
  ibv_qp_init_attr qp{};
  qp.qp_type = IBV_QPT_RC;
  qp.cap.max_send_wr = qp.cap.max_recv_wr = qp.cap.max_send_sge = qp.cap.max_recv_sge = 1;
  ibv_srq_init_attr srq{};
  srq.attr.max_wr = srq.attr.max_sge = 1;
  for (unsigned i = 0; i < plan.pds; ++i) pd = made(ibv_alloc_pd(context), "ibv_alloc_pd");
  for (unsigned i = 0; i < plan.cqs; ++i) {
    qp.send_cq = qp.recv_cq = made(ibv_create_cq(context, 1, nullptr, nullptr, 0), "ibv_create_cq");
  }
  for (unsigned i = 0; i < plan.qps; ++i) made(ibv_create_qp(pd, &qp), "ibv_create_qp");
  for (unsigned i = 0; i < plan.srqs; ++i) made(ibv_create_srq(pd, &srq), "ibv_create_srq");
  for (unsigned i = 0; i < plan.mrs; ++i) register_region(pd, plan);
  return pd;
}

ibv_pd* make_in_threads(ibv_context* context, const Plan& plan) {
  static std::latch done(plan.threads);
  static std::vector<ibv_pd*> pds(plan.threads);
  for (ibv_pd*& pd : pds) {
    std::thread([context, &plan, &pd] {
      pd = make_resources(context, plan);
      done.count_down();
      while (true) pause();
    }).detach();
  }
  done.wait();
  return pds.front();
}

// A shell that captures a detached process's output would otherwise wait for it for ever.
void release_outputs() {
  const int nowhere = open("/dev/null", O_WRONLY);
  dup2(nowhere, STDOUT_FILENO);
  dup2(nowhere, STDERR_FILENO);
}

}  // namespace

int main(int argc, char** argv) {
  const Plan plan = parse_plan({argv + 1, argv + argc});
  const int report = plan.detach ? fork_into_background() : STDOUT_FILENO;
  if (!plan.name.empty()) prctl(PR_SET_NAME, plan.name.c_str());
  ibv_context* context = open_named(plan.device);
  ibv_pd* pd = plan.threads == 0 ? make_resources(context, plan) : make_in_threads(context, plan);
  if (plan.detach) release_outputs();
  dprintf(report, "ready %d\n", getpid());
  while (true) {
    sleep(1);
    for (unsigned i = 0; i < plan.leak; ++i) register_region(pd, plan);
  }
}
