#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "base/text.hpp"
#include "collect/placement/readers.hpp"

namespace verbena {
namespace {

constexpr std::string_view kNodeFolder = "/sys/devices/system/node";

Result<CpuSet> read_cpu_list(const Root& root, const std::string& path) {
  VERBENA_ASSIGN(const std::string text, root.read_text(path));
  auto cpus = CpuSet::parse(text);
  return cpus ? cpus : fail(cpus.error().within(path));
}

Result<std::vector<NumaNode>> read_numa_nodes(const Root& root) {
  VERBENA_ASSIGN(const auto names, root.list(kNodeFolder));
  std::vector<NumaNode> nodes;
  for (const std::string& name : names) {
    const auto id = name.starts_with("node") ? parse_uint(name.substr(4)) : std::nullopt;
    if (!id || !std::in_range<unsigned>(*id)) continue;
    VERBENA_ASSIGN(CpuSet cpus, read_cpu_list(root, fmt::format("{}/{}/cpulist", kNodeFolder, name)));
    nodes.push_back({static_cast<unsigned>(*id), std::move(cpus)});
  }
  return nodes;
}

// A kernel that shows no list knows of no siblings.
Result<CpuSet> read_smt_siblings(const Root& root, unsigned cpu) {
  const auto path = fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu);
  auto core = read_cpu_list(root, path);
  if (!core && core.error().errno_value == ENOENT) return CpuSet();
  if (core && !core->contains(cpu)) return fail(Cause::malformed, path + ": the CPU itself is not listed");
  return core;
}

void read_smt_cores(const Root& root, const CpuSet& online, Topology& topology) {
  CpuSet seen;
  std::vector<std::pair<unsigned, Error>> failures;
  for (const unsigned cpu : online.members()) {
    if (seen.contains(cpu)) continue;
    const auto siblings = read_smt_siblings(root, cpu);
    if (!siblings) failures.emplace_back(cpu, siblings.error());
    const CpuSet core = siblings.value_or(CpuSet()) & online;
    seen |= core;
    if (core.size() > 1) topology.cores.push_back(core);
  }
  for (const auto& [cpu, error] : failures) {
    if (seen.contains(cpu)) continue;  // a sibling's list named it
    topology.unknown_siblings.insert(cpu);
    if (!topology.siblings_failure) topology.siblings_failure = error;
  }
}

// user nice system idle iowait irq softirq steal. Guest time is part of user and nice already.
Result<CpuTicks> parse_cpu_ticks(std::string_view line) {
  const auto words = split_words(line);
  const auto cpu = parse_uint(words.front().substr(3));
  CpuTicks ticks{.cpu = static_cast<unsigned>(cpu.value_or(0))};
  bool sound = cpu && *cpu < CpuSet::kMostCpus && words.size() > 4;
  for (std::size_t column = 1; sound && column < std::min<std::size_t>(words.size(), 9); ++column) {
    const auto count = parse_uint(words[column]);
    sound = count.has_value();
    (column == 4 || column == 5 ? ticks.idle : ticks.busy) += count.value_or(0);
  }
  if (!sound)
    return fail(Cause::malformed, fmt::format("/proc/stat: cannot understand {}", quoted_text(line)));
  return ticks;
}

}  // namespace

Result<Topology> read_topology(const Root& root, const Topology* known) {
  const auto online = read_cpu_list(root, "/sys/devices/system/cpu/online");
  if (!online && online.error().errno_value != ENOENT) return fail(online.error());
  // A kernel built without NUMA has no node folder.
  auto nodes =
      online && !root.exists(kNodeFolder) ? std::vector<NumaNode>{{0, *online}} : read_numa_nodes(root);
  if (!nodes) return fail(nodes.error());

  Topology topology{.nodes = std::move(*nodes)};
  const CpuSet present = topology.online() |
                         read_cpu_list(root, "/sys/devices/system/cpu/present").value_or(CpuSet()) |
                         read_cpu_list(root, "/sys/devices/system/cpu/offline").value_or(CpuSet());
  for (NumaNode& node : topology.nodes) node.cpus = node.cpus & online.value_or(node.cpus);
  const CpuSet usable = topology.online();
  topology.offline = present - usable;
  if (known != nullptr && known->online() == usable && !known->siblings_failure) {
    topology.cores = known->cores;
  } else {
    read_smt_cores(root, usable, topology);
  }
  return topology;
}

Result<std::vector<CpuTicks>> read_cpu_ticks(const Root& root) {
  VERBENA_ASSIGN(const std::string text, root.read("/proc/stat"));
  std::vector<CpuTicks> all;
  for (const std::string_view line : split_lines(text)) {
    if (!line.starts_with("cpu") || line.starts_with("cpu ")) continue;
    VERBENA_ASSIGN(all.emplace_back(), parse_cpu_ticks(line));
  }
  return all;
}

}  // namespace verbena
