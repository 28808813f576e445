#include "headroom/fit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/enum_names.hpp"

namespace verbena {
namespace {

constexpr double kFitSlack = 1e-9;
constexpr std::array<std::string_view, kLendables.size()> kObjectTerms{"qps", "cqs", "mrs", "pinned"};

// A place, with what ranks it among the others.
struct RankedPlace {
  FitPlace place;
  double spare_cpus = 0;
  bool nic_is_local = false;
  double spare_gbps = 0;

  auto rank() const {
    return std::tuple(place.outcome(), place.shortfalls.size(), -spare_cpus, !nic_is_local, -spare_gbps);
  }
};

void need(FitPlace& place, std::string_view term, double wanted, const Reading<double>& available,
          const std::string& limit) {
  if (wanted <= 0 || (available && *available + kFitSlack >= wanted)) return;
  place.shortfalls.push_back(
      {std::string(term), wanted, available.optional(), available ? limit : available.error().text()});
}

void need_objects(FitPlace& place, Lendable kind, double wanted, const ObjectHeadroom& objects) {
  const std::string_view term = kObjectTerms.at(static_cast<std::size_t>(kind));
  const auto most = objects.at_most();
  if (most && static_cast<double>(*most) < wanted) {
    need(place, term, wanted, static_cast<double>(*most), objects.tightest()->name);
  } else if (!objects.headroom()) {
    need(place, term, wanted, objects.headroom().error(), "");
  }
}

// Each kind may fit a cgroup's hca_object while their sum does not.
void need_pooled_objects(FitPlace& place, const Demand& demand, const RdmaHeadroom& device) {
  const auto counts = {demand.of(Lendable::qp), demand.of(Lendable::cq), demand.of(Lendable::mr)};
  const std::uint64_t together = demand.of(Lendable::qp) + demand.of(Lendable::cq) + demand.of(Lendable::mr);
  for (const Bound& bound : device.of(Lendable::qp).bounds) {
    if (!bound.pooled || !bound.free() || *bound.free() < std::max(counts)) continue;
    need(place, "objects", static_cast<double>(together), static_cast<double>(*bound.free()), bound.name);
  }
}

RankedPlace with_port(RankedPlace ranked, const RdmaHeadroom& device, const PortHeadroom& port,
                      const Demand& demand) {
  FitPlace& place = ranked.place;
  place.device = device.device;
  place.port = port.port;
  ranked.nic_is_local = device.numa_node.known();
  if (!place.numa_node) place.numa_node = device.numa_node.optional();
  if (port.transmit.headroom_gbps && port.receive.headroom_gbps) {
    ranked.spare_gbps = std::min(*port.transmit.headroom_gbps, *port.receive.headroom_gbps);
  }
  if (!port.state.is(PortState::active) && demand.needs_nic()) {
    need(place, "nic", 1, port.state.map([](PortState) { return 0.0; }), "the port is not active");
    return ranked;
  }
  const auto need_gbps = [&](std::string_view term, double wanted, const DirectionHeadroom& way) {
    need(place, term, wanted, way.headroom_gbps,
         way.siblings_bind ? "pcie, shared with another port" : port.limit);
  };
  need_gbps("transmit_gbps", demand.transmit_gbps, port.transmit);
  need_gbps("receive_gbps", demand.receive_gbps, port.receive);
  for (const Lendable kind : kLendables)
    need_objects(place, kind, static_cast<double>(demand.of(kind)), device.of(kind));
  need_pooled_objects(place, demand, device);
  return ranked;
}

// A NIC that names no node, or one without CPUs, is as near to one node as to another.
bool nic_serves(const HeadroomReport& report, const RdmaHeadroom& device, std::optional<unsigned> node) {
  if (!node || !device.numa_node || device.numa_node.is(*node)) return true;
  return std::ranges::none_of(report.cpu->nodes, [&device](const NodeHeadroom& other) {
    return device.numa_node.is(other.id) && other.cpus > 0;
  });
}

RankedPlace with_best_port(RankedPlace base, const HeadroomReport& report, const Demand& demand) {
  std::optional<RankedPlace> best;
  for (const RdmaHeadroom& device : report.rdma) {
    if (!nic_serves(report, device, base.place.numa_node)) continue;
    const bool may_be_far = device.numa_node.failed() && report.cpu && report.cpu->nodes_with_cpus > 1;
    for (const PortHeadroom& port : device.ports) {
      if (!demand.needs_nic() && (may_be_far || !port.state.is(PortState::active))) continue;
      RankedPlace option = with_port(base, device, port, demand);
      if (may_be_far) need(option.place, "nic_numa_node", 1, device.numa_node.error(), "");
      const auto rank = [&](const RankedPlace& one) {
        const bool down = std::ranges::count(one.place.shortfalls, "nic", &Shortfall::term) > 0;
        return std::tuple(one.place.outcome(), down, one.rank());
      };
      if (!best || rank(option) < rank(*best)) best = std::move(option);
    }
  }
  if (best) return *best;
  const auto none =
      report.rdma_complete ? Reading<double>(0.0) : Error{Cause::failed, "devices could not be listed"};
  need(base.place, "nic", demand.needs_nic() ? 1 : 0, none, "no RDMA device is here");
  return base;
}

// Busy or not.
CpuSet borrowable_cpus(const CpuHeadroom& cpu, std::size_t index) {
  const CpuPolicy& policy = cpu.machine.policy;
  const CpuSet& all = cpu.machine.nodes[index].cpus;
  const bool pooled = cpu.nodes[index].role == NodeRole::shared && policy.reclaim_pool.overlaps(all);
  return (pooled ? all & policy.reclaim_pool : all) - policy.system_cpus;
}

RankedPlace place_on_node(const CpuHeadroom& cpu, std::size_t index, const Demand& demand) {
  const NodeHeadroom& node = cpu.nodes[index];
  RankedPlace ranked{.place = {.numa_node = node.id}, .spare_cpus = node.headroom};
  need(ranked.place, "cpus", demand.cpus, node.headroom, "CPU headroom");
  if (!ranked.place.shortfalls.empty()) return ranked;
  const double whole = std::ceil(demand.cpus);
  ranked.place.cpuset = suggest_cpuset(cpu, index, static_cast<unsigned>(whole));
  Reading<double> idle = static_cast<double>(ranked.place.cpuset.size());
  const CpuSet doubtful = cpu.machine.doubtful_cpus & borrowable_cpus(cpu, index);
  if (*idle < whole && *idle + doubtful.size() >= whole) {
    idle = Error{Cause::failed, fmt::format("CPUs {} may be SMT siblings of busy ones", doubtful.text())};
  }
  need(ranked.place, "idle_cpus", whole, idle, "CPUs on cores that are not busy");
  return ranked;
}

}  // namespace

std::string_view to_string(FitOutcome outcome) {
  return EnumNames<FitOutcome, 3>{{"fits", "unknown", "short"}}.name(outcome);
}

FitOutcome FitPlace::outcome() const {
  if (shortfalls.empty()) return FitOutcome::fits;
  const bool certain =
      std::ranges::any_of(shortfalls, [](const Shortfall& one) { return one.available.has_value(); });
  return certain ? FitOutcome::falls_short : FitOutcome::unknown;
}

CpuSet suggest_cpuset(const CpuHeadroom& cpu, std::size_t node_index, unsigned count) {
  const Machine& machine = cpu.machine;
  const CpuSet& pool = machine.policy.reclaim_pool;
  const CpuSet open = borrowable_cpus(cpu, node_index) - machine.busy_cpus.value_or(CpuSet());
  CpuSet owned;
  for (const Workload& workload : machine.workloads) {
    if (workload.workload_class != WorkloadClass::best_effort) owned |= workload.cpus;
  }
  // From the top down, since jobs and interrupts fill a node from its first CPU.
  std::vector<std::tuple<bool, bool, unsigned, unsigned>> order;
  for (const unsigned one : open.members()) {
    const auto core =
        std::ranges::find_if(machine.cores, [one](const CpuSet& set) { return set.contains(one); });
    order.emplace_back(pool.contains(one), !owned.contains(one),
                       core == machine.cores.end() ? one : core->members().front(), one);
  }
  std::ranges::sort(order, std::greater());
  CpuSet chosen;
  for (std::size_t i = 0; i < std::min<std::size_t>(count, order.size()); ++i)
    chosen.insert(std::get<3>(order[i]));
  return chosen;
}

std::vector<FitPlace> find_fit(const HeadroomReport& report, const Demand& demand) {
  std::vector<RankedPlace> ranked;
  if (!report.cpu) need(ranked.emplace_back().place, "cpus", demand.cpus, report.cpu.error(), "");
  for (std::size_t index = 0; report.cpu && index < report.cpu->nodes.size(); ++index) {
    if (report.cpu->nodes[index].cpus > 0) ranked.push_back(place_on_node(*report.cpu, index, demand));
  }
  for (RankedPlace& one : ranked) one = with_best_port(std::move(one), report, demand);
  std::ranges::stable_sort(ranked, {}, &RankedPlace::rank);
  std::vector<FitPlace> places;
  for (RankedPlace& one : ranked) places.push_back(std::move(one.place));
  return places;
}

}  // namespace verbena
