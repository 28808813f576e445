#include "render/status/port_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/text.hpp"
#include "base/units.hpp"
#include "render/status/cells.hpp"

namespace verbena {
namespace {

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
  return first.address + (addresses.size() > 1 ? fmt::format(" and {} more", addresses.size() - 1) : "");
}

// In bytes, or in packets where the driver counts no bytes.
Cell traffic_cell(const PortCounters& counters, const std::string& direction, bool as_rate) {
  const CounterTrend bytes = counters.get(direction + "_bytes");
  if (bytes.total || bytes.total.failed()) {
    if (as_rate) return cell(bytes.per_second, format_bit_rate);
    return cell(bytes.total,
                [&](std::uint64_t total) { return (bytes.saturated ? "over " : "") + format_bytes(total); });
  }
  const CounterTrend packets = counters.get(direction + "_packets");
  if (as_rate) return cell(packets.per_second, [](double rate) { return format_count(rate) + " pkt/s"; });
  return cell(packets.total,
              [](std::uint64_t total) { return format_count(static_cast<double>(total)) + " pkt"; });
}

// "14", "14 (2 new)" while they rise, "at least 255" when a counter has stopped or gives nothing.
Cell errors_cell(const PortCounters& counters) {
  const CounterTrend errors = counters.group(CounterGroup::error);
  if (!errors.total) return unknown_cell(errors.total.error());
  const bool partial = errors.saturated || std::ranges::any_of(counters.all(), [](const CommonTrend& trend) {
                         return trend.counter->group == CounterGroup::error && !trend.total;
                       });
  const std::string total = (partial ? "at least " : "") + format_count(static_cast<double>(*errors.total));
  if (errors.change && *errors.change > 0)
    return {total + " (" + format_count(static_cast<double>(*errors.change)) + " new)", Tone::warning};
  return total;
}

enum Column : std::uint8_t {
  kPort,
  kPlace,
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

Row port_row(const PortView& view, bool as_rate) {
  const Device& device = view.device;
  const Port& port = view.port;
  const PortCounters& counters = view.counters;
  return {view.name,
          device.moved_to ? device.moved_to->label() : "",
          port_state_cell(view),
          view.is_down() ? Cell("-", Tone::dim) : cell(view.capacity_gbps, format_gbps),
          link_cell(device, port),
          cell(port.netdev, [](const Netdev& netdev) { return netdev.name; }),
          address_cell(port),
          device.pci ? cell(device.pci->numa_node) : unknown_cell(device.pci.error()),
          traffic_cell(counters, "transmit", as_rate),
          traffic_cell(counters, "receive", as_rate),
          errors_cell(counters)};
}

// The VFs of a port that has a row share one more: "and 16 VFs", "14 active".
std::vector<Row> port_rows(const NodeState& node, Role role, bool as_rate) {
  const auto is_folded = [](const PortView& view) {
    return !view.device.moved_to && view.owner.parent != nullptr && view.link != &view &&
           view.link->role == view.role;
  };
  std::map<const PortView*, std::vector<const PortView*>> folded;
  for (const PortView& view : node.ports) {
    if (is_folded(view)) folded[view.link].push_back(&view);
  }
  std::vector<Row> rows;
  for (const PortView& view : node.ports) {
    if (view.role != role || is_folded(view)) continue;
    rows.push_back(port_row(view, as_rate));
    if (const auto functions = folded.extract(&view)) {
      rows.push_back(
          {Cell("and " + counted(functions.mapped().size(), "VF"), Tone::dim), Cell(),
           Cell(fmt::format("{} active", std::ranges::count_if(functions.mapped(), &PortView::is_active)),
                Tone::dim)});
    }
  }
  return rows;
}

std::string port_table(const std::vector<Row>& rows, bool as_rate, const Style& style, std::size_t width) {
  const std::array<std::string, kColumns> headings{"PORT",
                                                   "IN",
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
  for (const Column column : {kPlace, kNuma, kNetdev, kAddress}) {
    if (std::ranges::all_of(
            rows, [column](const Row& row) { return row[column].text.empty() || row[column].text == "-"; }))
      dropped.insert(column);
  }
  // The last column is aligned to the right, so the heading line is as wide as any.
  for (const Column column : kOptional) {
    if (dropped.contains(column)) continue;
    if (render(Style()).find('\n') <= width) break;
    dropped.insert(column);
  }
  return render(style);
}

// "Unused: mlx5_9/1 (down), 16 VFs (14 active)"
std::string role_line(const NodeState& node, Role role, const char* title, const Style& style) {
  constexpr std::size_t kMostNamed = 4;
  std::vector<std::string> parts;
  std::vector<const PortView*> functions;
  for (const PortView& view : node.ports) {
    if (view.role != role || view.device.moved_to) continue;
    if (view.owner.parent != nullptr) functions.push_back(&view);
    if (view.owner.parent == nullptr)
      parts.push_back(view.is_active() ? view.name
                                       : fmt::format("{} ({})", view.name, port_state_cell(view).text));
  }
  if (const std::size_t count = parts.size(); count > kMostNamed) {
    parts.resize(kMostNamed - 1);
    parts.push_back(fmt::format("{} more ports", count - parts.size()));
  }
  if (!functions.empty())
    parts.push_back(fmt::format("{} ({} active)", counted(functions.size(), "VF"),
                                std::ranges::count_if(functions, &PortView::is_active)));
  return parts.empty() ? "" : style.paint(title, Tone::heading) + " " + printable(join(parts, ", ")) + "\n";
}

std::string moved_ports(const NodeState& node, bool as_rate, const Style& style, std::size_t width) {
  constexpr std::size_t kMostRows = 8;
  std::vector<Row> rows;
  std::size_t left_out = 0;
  for (const PortView& view : node.ports) {
    if (!view.device.moved_to) continue;
    rows.size() < kMostRows ? rows.push_back(port_row(view, as_rate)) : void(++left_out);
  }
  if (rows.empty()) return "";
  return style.paint("In other network namespaces:", Tone::heading) + "\n" +
         port_table(rows, as_rate, style, width) +
         (left_out == 0 ? "" : fmt::format("and {} more; see --verbose\n", left_out));
}

}  // namespace

std::string render_ports_by_role(const NodeState& node, const Style& style, std::size_t width) {
  const bool as_rate =
      std::ranges::any_of(node.ports, [](const PortView& view) { return view.port.earlier.has_value(); });
  std::vector<Row> rows = port_rows(node, Role::fabric, as_rate);
  for (const DeviceView& view : node.devices) {
    if (view.ports.empty()) rows.push_back({view.device.name, Cell(), Cell("unknown", Tone::warning)});
  }
  const std::string others =
      role_line(node, Role::internal, "Internal:", style) + role_line(node, Role::unused, "Unused:", style);
  const std::vector<Row> management = port_rows(node, Role::management, as_rate);
  if (!rows.empty() && (!management.empty() || !others.empty()))
    rows.insert(rows.begin(), {Cell("Fabric:", Tone::heading)});
  if (!management.empty()) rows.push_back({Cell("Management:", Tone::heading)});
  rows.insert(rows.end(), management.begin(), management.end());
  return (rows.empty() ? "" : port_table(rows, as_rate, style, width)) + others +
         moved_ports(node, as_rate, style, width);
}

}  // namespace verbena
