#include "history/arrivals.hpp"

#include <algorithm>
#include <utility>

namespace verbena::history {
namespace {

// A discovery problem has one of these subjects, or the name of a device of the kernel that is not read yet.
constexpr std::string_view kKernelListing = "devices";
constexpr std::string_view kNpuListing = "npu";

bool has_problem(const Snapshot& snapshot, std::string_view subject) {
  return std::ranges::count(snapshot.discovery_problems, subject, &Problem::subject) > 0;
}

}  // namespace

bool Arrivals::is_new(const Device& device) const {
  return device.in_kernel ? kernel_listed_ && !awaited_.contains(device.name) : npus_listed_;
}

void Arrivals::observe(const Snapshot& snapshot) {
  // While their tools are sought, NPUs are missing without a problem.
  npus_listed_ = npus_listed_ ||
                 (shows_all(snapshot, false) && !std::ranges::all_of(snapshot.devices, &Device::in_kernel));
  if (has_problem(snapshot, kKernelListing)) return;
  if (!std::exchange(kernel_listed_, true)) {
    for (const Problem& problem : snapshot.discovery_problems) awaited_.insert(problem.subject);
  }
  std::erase_if(awaited_, [&snapshot](const std::string& name) { return !has_problem(snapshot, name); });
}

bool Arrivals::shows_all(const Snapshot& snapshot, bool in_kernel) {
  if (!in_kernel) return !has_problem(snapshot, kNpuListing);
  return std::ranges::all_of(snapshot.discovery_problems,
                             [](const Problem& problem) { return problem.subject == kNpuListing; });
}

}  // namespace verbena::history
