// render_status, of status.hpp.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/text.hpp"
#include "base/units.hpp"
#include "derive/ports.hpp"
#include "render/headroom/summary.hpp"
#include "render/status/cells.hpp"
#include "render/status/status.hpp"

namespace verbena {
namespace {

// With these, a host with 8 NICs fits 24 lines.
constexpr std::size_t kScreenLines = 23;
constexpr std::size_t kMostKindLines = 3;
constexpr std::size_t kMostHolders = 4;
constexpr std::size_t kLeastProblemLines = 3;

std::string joined_parts(const std::vector<Reading<std::string>>& parts) {
  std::vector<std::string> known;
  for (const auto& part : parts) {
    if (part) known.push_back(*part);
  }
  return join(known, ", ");
}

Reading<std::string> labelled(const char* label, const Reading<std::string>& value) {
  return value.map([label](const std::string& text) { return label + text; });
}

std::string host_line(const Snapshot& snapshot, const Style& style) {
  const Host& host = snapshot.host;
  const std::string line =
      joined_parts({host.hostname, labelled("Linux ", host.kernel), labelled("rdma-core ", host.rdma_core)});
  return line.empty() ? "" : style.paint(line, Tone::heading) + "\n";
}

// "8 x mlx5_core, MT4129, firmware 28.41.1000": an odd one out gets a line of its own.
std::string kind_lines(const std::vector<const Device*>& devices) {
  std::map<std::string, std::vector<const Device*>> by_kind;
  for (const Device* device : devices) {
    const auto firmware = device->firmware.is("0.0.0") ? Reading<std::string>() : device->firmware;
    const std::string kind = joined_parts({device->driver, device->model, labelled("firmware ", firmware)});
    if (!kind.empty()) by_kind[kind].push_back(device);
  }
  std::vector<std::pair<std::string, std::vector<const Device*>>> kinds(by_kind.begin(), by_kind.end());
  std::ranges::stable_sort(kinds, std::greater(), [](const auto& kind) { return kind.second.size(); });
  std::string text;
  for (std::size_t i = 0; i < kinds.size(); ++i) {
    if (i + 1 == kMostKindLines && kinds.size() > kMostKindLines) {
      return text + fmt::format("and {} other kinds; see --verbose\n", kinds.size() - i);
    }
    const auto& [kind, members] = kinds[i];
    text += printable(members.size() == 1 ? members[0]->name + ": " + kind
                                          : fmt::format("{} x {}", members.size(), kind)) +
            "\n";
  }
  return text;
}

Cell link_cell(const Device& device, const Port& port) {
  if (device.node_type.is("rnic")) return "iWARP";
  if (device.driver.is("hfi1")) return "OPA";
  return cell(port.link_layer, [](LinkLayer layer) {
    return layer == LinkLayer::infiniband ? "IB" : layer == LinkLayer::ethernet ? "RoCE" : "other";
  });
}

Cell address_cell(const Port& port) {
  if (port.link_layer.is(LinkLayer::infiniband)) {
    if (port.lid.is(0U) || port.lid.is(0xFFFFU)) return {"no LID", Tone::dim};
    return cell(port.lid, [](unsigned lid) { return fmt::format("LID {}", lid); });
  }
  if (port.netdev.failed()) return unknown_cell(port.netdev.error());
  std::vector<IpAddress> addresses;
  for (const Netdev* netdev : netdevs_of(port)) {
    if (netdev->addresses.failed()) return unknown_cell(netdev->addresses.error());
    if (netdev->addresses)
      addresses.insert(addresses.end(), netdev->addresses->begin(), netdev->addresses->end());
  }
  std::erase_if(addresses, [](const IpAddress& address) { return address.is_link_local(); });
  if (addresses.empty()) return {"-", Tone::dim};
  const IpAddress& first = *std::ranges::min_element(addresses, {}, &IpAddress::is_ipv6);
  return first.address + (addresses.size() > 1 ? fmt::format(" +{}", addresses.size() - 1) : "");
}

// In bytes, or in packets where the driver counts no bytes.
Cell traffic_cell(const PortCounters& counters, const std::string& direction, bool as_rate) {
  const CounterTrend bytes = counters.get(direction + "_bytes");
  if (bytes.total || bytes.total.failed()) {
    if (as_rate) return cell(bytes.per_second, format_bit_rate);
    return cell(bytes.total,
                [&](std::uint64_t total) { return (bytes.saturated ? ">" : "") + format_bytes(total); });
  }
  const CounterTrend packets = counters.get(direction + "_packets");
  if (as_rate) return cell(packets.per_second, [](double rate) { return format_count(rate) + " pkt/s"; });
  return cell(packets.total,
              [](std::uint64_t total) { return format_count(static_cast<double>(total)) + " pkt"; });
}

// "14", "14 +2" while they rise, ">255" when a counter has stopped or gives nothing.
Cell errors_cell(const PortCounters& counters) {
  const CounterTrend errors = counters.group(CounterGroup::error);
  if (!errors.total) return unknown_cell(errors.total.error());
  const bool partial = errors.saturated || std::ranges::any_of(counters.all(), [](const CommonTrend& trend) {
                         return trend.counter->group == CounterGroup::error && !trend.total;
                       });
  const std::string total = (partial ? ">" : "") + format_count(static_cast<double>(*errors.total));
  if (errors.change && *errors.change > 0)
    return {total + " +" + format_count(static_cast<double>(*errors.change)), Tone::bad};
  return {total, *errors.total > 0 ? Tone::warning : Tone::plain};
}

enum Column : std::uint8_t {
  kPort,
  kState,
  kRate,
  kLink,
  kNetdev,
  kAddress,
  kNuma,
  kTransmit,
  kReceive,
  kErrors,
  kColumns
};
using Row = std::array<Cell, kColumns>;

Row port_row(const Device& device, const Port& port, bool as_rate) {
  const PortCounters counters(port);
  return {port_name(device, port),
          port_state_cell(port),
          port.state.is(PortState::down) ? Cell("-", Tone::dim) : cell(capacity_gbps(port), format_gbps),
          link_cell(device, port),
          cell(port.netdev, [](const Netdev& netdev) { return netdev.name; }),
          address_cell(port),
          device.pci ? cell(device.pci->numa_node) : unknown_cell(device.pci.error()),
          traffic_cell(counters, "transmit", as_rate),
          traffic_cell(counters, "receive", as_rate),
          errors_cell(counters)};
}

// A NIC's VFs in one row: "+ 16 VFs", "14 active".
Row folded_row(const std::vector<const Device*>& functions) {
  const auto active = std::ranges::count_if(functions, [](const Device* device) {
    return std::ranges::any_of(device->ports,
                               [](const Port& port) { return port.state.is(PortState::active); });
  });
  return {Cell(fmt::format("+ {} VF{}", functions.size(), functions.size() == 1 ? "" : "s"), Tone::dim),
          Cell(fmt::format("{} active", active), Tone::dim)};
}

// A VF whose parent is not shown, as in a pod, stands for itself.
struct Folding {
  explicit Folding(const std::vector<Device>& devices) {
    std::set<std::string> addresses;
    for (const Device& device : devices) {
      if (device.pci && !device.is_virtual_function()) addresses.insert(device.pci->link.address);
    }
    for (const Device& device : devices) {
      const bool folded = device.is_virtual_function() && addresses.contains(*device.pci->physical_function);
      (folded ? functions[*device.pci->physical_function] : shown).push_back(&device);
    }
  }

  std::vector<const Device*> shown;
  std::map<std::string, std::vector<const Device*>> functions;  // by the parent's PCI address
};

std::vector<Row> port_rows(Folding folding, bool as_rate) {
  std::vector<Row> rows;
  for (const Device* device : folding.shown) {
    if (device->ports.empty()) rows.push_back({device->name, Cell("unknown", Tone::warning)});
    for (const Port& port : device->ports) rows.push_back(port_row(*device, port, as_rate));
    if (!device->pci) continue;
    if (const auto functions = folding.functions.extract(device->pci->link.address))
      rows.push_back(folded_row(functions.mapped()));
  }
  return rows;
}

std::string port_table(const std::vector<Row>& rows, bool as_rate, const Style& style, std::size_t width) {
  const std::array<std::string, kColumns> headings{"PORT",
                                                   "STATE",
                                                   ">RATE",
                                                   "LINK",
                                                   "NETDEV",
                                                   "ADDRESS",
                                                   ">NUMA",
                                                   as_rate ? ">TX" : ">SENT",
                                                   as_rate ? ">RX" : ">RECEIVED",
                                                   ">ERRORS"};
  std::set<Column> dropped;
  const auto render = [&](const Style& with) {
    const auto kept = [&dropped](const auto& all) {
      std::vector<typename std::remove_cvref_t<decltype(all)>::value_type> some;
      for (std::size_t i = 0; i < all.size(); ++i) {
        if (!dropped.contains(static_cast<Column>(i))) some.push_back(all[i]);
      }
      return some;
    };
    Table table(kept(headings));
    for (const Row& row : rows) table.add(kept(row));
    return table.render(with);
  };
  constexpr std::array kOptional{kNuma, kNetdev, kAddress};
  for (const Column column : kOptional) {
    if (std::ranges::all_of(
            rows, [column](const Row& row) { return row[column].text.empty() || row[column].text == "-"; }))
      dropped.insert(column);
  }
  // The last column is aligned to the right, so the heading line is as wide as any.
  for (const Column column : kOptional) {
    if (render(Style()).find('\n') > width) dropped.insert(column);
  }
  return render(style);
}

std::string holder_table(const Accounts& accounts, const Style& style) {
  std::vector<const OwnerTotal*> owners;
  for (const OwnerTotal& total : accounts.owners) {
    // Every device has a few objects of the kernel's own, for management.
    if (total.owner.module != "ib_core") owners.push_back(&total);
  }
  if (owners.empty()) return {};
  const std::size_t shown = owners.size() > kMostHolders ? kMostHolders - 1 : owners.size();
  Table table({"HOLDER", "JOB", ">QP", ">CQ", ">MR", ">REGISTERED"});
  for (const OwnerTotal* total : std::span(owners).first(shown)) {
    const auto count = [total](ResourceKind kind) {
      return Cell((total->tally.partial[kind] ? ">" : "") + std::to_string(total->tally.counts[kind]));
    };
    const std::string job = total->job.value_or("-");
    table.add({total->owner.label(), job.size() > 28 ? job.substr(0, 25) + "..." : job,
               count(ResourceKind::qp), count(ResourceKind::cq), count(ResourceKind::mr),
               cell(total->tally.mr_bytes, format_bytes)});
  }
  const std::string more = fmt::format("and {} more; see `verbena res`\n", owners.size() - shown);
  return "\n" + table.render(style) + (shown < owners.size() ? more : "");
}

// One line for a fault that several subjects share: "mlx5_0/1 +7".
std::vector<Problem> merged_problems(const std::vector<Problem>& problems) {
  constexpr std::size_t kNamed = 2;
  std::map<std::string_view, std::vector<std::string>> subjects;
  for (const Problem& problem : problems) subjects[problem.message].push_back(problem.subject);
  std::vector<Problem> merged;
  for (const Problem& problem : problems) {
    const auto entry = subjects.extract(problem.message);
    if (!entry) continue;
    const std::vector<std::string>& all = entry.mapped();
    merged.push_back({all.size() <= kNamed ? join(all, " ") : fmt::format("{} +{}", all[0], all.size() - 1),
                      problem.message});
  }
  return merged;
}

}  // namespace

std::string render_status(const Snapshot& snapshot, const HeadroomSettings& headroom, const Style& style,
                          std::size_t width) {
  std::string text = host_line(snapshot, style);
  const Accounts accounts = account(snapshot);
  if (snapshot.devices.empty()) {
    text += snapshot.discovery_problems.empty() ? "No RDMA devices.\n"
                                                : "The RDMA devices could not be listed.\n";
  } else {
    const bool as_rate = std::ranges::any_of(snapshot.devices, [](const Device& device) {
      return std::ranges::any_of(device.ports, [](const Port& port) { return port.earlier.has_value(); });
    });
    const Folding folding(snapshot.devices);
    text += kind_lines(folding.shown);
    text += (text.empty() ? "" : "\n") + port_table(port_rows(folding, as_rate), as_rate, style, width);
    text += holder_table(accounts, style);
    if (const auto lendable = headroom_summary(snapshot, headroom))
      text += "\nHeadroom: " + printable(*lendable) + "\n";
  }
  const auto used = static_cast<std::size_t>(std::ranges::count(text, '\n')) + 2;
  const std::size_t room = std::max(kLeastProblemLines, kScreenLines - std::min(used, kScreenLines));
  return text + render_problems(merged_problems(status_problems(snapshot, accounts)), style, room);
}

}  // namespace verbena
