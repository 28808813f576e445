// render_status_json, of status.hpp. Every name here is part of the interface.
#include <fmt/core.h>

#include "base/json_writer.hpp"
#include "render/checks/check_report.hpp"
#include "render/headroom/summary.hpp"
#include "render/namespaces.hpp"
#include "render/status/cells.hpp"
#include "render/status/status.hpp"

namespace verbena {
namespace {

// Writes null for an unknown, and otherwise has write(json, value) do it.
template <class T, class Write>
void write_known(JsonWriter& json, std::string_view name, const Reading<T>& reading, const Write& write) {
  json.key(name);
  reading ? write(json, *reading) : void(json.null());
}

void write_each(JsonWriter& json, const auto& items, const auto& write) {
  json.begin_array();
  for (const auto& item : items) write(json, item);
  json.end();
}

void write_host(JsonWriter& json, const Host& host) {
  json.begin_object("host").field("hostname", host.hostname).field("kernel", host.kernel);
  json.field("kernel_command_line", host.kernel_command_line).field("architecture", host.architecture);
  json.field("distribution", host.distribution).field("vendor", host.vendor).field("product", host.product);
  json.field("cpu_model", host.cpu_model).field("cpus", host.cpus).field("rdma_core", host.rdma_core);
  json.field("linux_firmware", host.linux_firmware).field("boot_id", host.boot_id);
  json.field("uptime_seconds", host.uptime.map(to_seconds)).end();
}

void write_netdev_fields(JsonWriter& json, const Netdev& netdev) {
  json.field("name", netdev.name)
      .field("up", netdev.up)
      .field("carrier", netdev.carrier)
      .field("mac", netdev.mac);
  json.field("mtu", netdev.mtu).field("speed_gbps", netdev.speed_gbps).field("vlan_id", netdev.vlan_id);
  write_known(
      json, "addresses", netdev.addresses, [](JsonWriter& out, const std::vector<IpAddress>& addresses) {
        write_each(out, addresses,
                   [](JsonWriter& list, const IpAddress& address) { list.value(format_address(address)); });
      });
}

void write_netdev(JsonWriter& json, const Netdev& netdev) {
  write_netdev_fields(json.begin_object(), netdev);
  json.end();
}

void write_bond(JsonWriter& json, const Bond& bond) {
  write_netdev_fields(json.begin_object(), bond.netdev);
  write_each(json.field("mode", bond.mode).key("members"), bond.members,
             [](JsonWriter& out, const BondMember& member) {
               write_netdev_fields(out.begin_object(), member.netdev);
               out.field("active", member.active).end();
             });
  json.end();
}

void write_gids(JsonWriter& json, const std::vector<Gid>& gids) {
  write_each(json, gids, [](JsonWriter& out, const Gid& gid) {
    out.begin_object()
        .field("index", gid.index)
        .field("gid", gid.gid)
        .field("type", gid.type)
        .field("netdev", gid.netdev);
    out.field("address", gid.netdev.map([&gid](const std::string&) { return gid.address(); })).end();
  });
}

void write_pkeys(JsonWriter& json, const std::vector<Pkey>& pkeys) {
  write_each(json, pkeys, [](JsonWriter& out, const Pkey& pkey) {
    out.begin_object().field("index", pkey.index).field("pkey", fmt::format("{:#06x}", pkey.key)).end();
  });
}

void write_attributes(JsonWriter& json, const std::vector<Attribute>& attributes) {
  json.begin_object("attributes");
  for (const Attribute& attribute : attributes) json.field(attribute.name, attribute.value);
  json.end();
}

// The traffic counters are always there. One that is kept by priority has its sum too.
template <class T>
void write_common_counters(JsonWriter& json, std::string_view name, const PortCounters& counters,
                           Reading<T> CounterTrend::* part) {
  json.begin_object(name);
  for (const CommonCounter& counter : common_counter_table()) {
    if (counter.group == CounterGroup::traffic) json.field(counter.name, counters.get(counter.name).*part);
  }
  const CommonCounter* previous = nullptr;
  for (const CommonTrend& trend : counters.all()) {
    if (trend.counter->group == CounterGroup::traffic) continue;
    if (std::exchange(previous, trend.counter) != trend.counter)
      json.field(trend.counter->name, counters.get(trend.counter->name).*part);
    if (trend.priority >= 0) json.field(trend.label(), trend.*part);
  }
  json.end();
}

void write_counters(JsonWriter& json, const Port& port, const PortCounters& counters) {
  write_common_counters(json, "counters", counters, &CounterTrend::total);
  write_common_counters(json, "rates", counters, &CounterTrend::per_second);
  json.field("window_seconds", port.earlier
                                   ? std::optional(to_seconds(port.counters.time - port.earlier->time))
                                   : std::nullopt);
  json.begin_array("saturated");
  for (const CommonTrend& trend : counters.all()) {
    if (trend.saturated) json.value(trend.label());
  }
  json.end().begin_object("raw_counters");
  for (const Counter& counter : port.counters.counters) json.field(counter.name.text(), counter.value);
  json.end();
}

void write_port(JsonWriter& json, const PortView& view) {
  const Port& port = view.port;
  json.begin_object()
      .field("port", port.number)
      .field("role", view.role)
      .field("role_reason", view.reason)
      .field("state", port.state)
      .field("physical_state", port.physical_state);
  json.field("link_layer", port.link_layer)
      .field("rate_gbps", port.rate_gbps)
      .field("rate_detail", port.rate_detail);
  json.field("capacity_gbps", view.capacity_gbps)
      .field("guid", port.guid)
      .field("lid", port.lid)
      .field("lmc", port.lmc);
  json.field("sm_lid", port.sm_lid).field("sm_sl", port.sm_sl).field("capability_mask", port.capability_mask);
  json.field("active_mtu", port.active_mtu).field("max_mtu", port.max_mtu);
  write_known(json, "netdev", port.netdev, write_netdev);
  write_known(json, "bond", port.bond ? Reading<Bond>(*port.bond) : Reading<Bond>(), write_bond);
  write_each(json.key("vlans"), port.vlans, write_netdev);
  write_known(json, "gids", port.gids, write_gids);
  write_known(json, "pkeys", port.pkeys, write_pkeys);
  write_attributes(json, port.attributes);
  write_each(json.key("measurements"), port.measurements,
             [](JsonWriter& out, const Measurement& measurement) {
               out.begin_object()
                   .field("name", measurement.name)
                   .field("lane", measurement.lane)
                   .field("value", measurement.value)
                   .end();
             });
  write_counters(json, port, view.counters);
  json.end();
}

void write_pci_link_fields(JsonWriter& json, const PciLink& link) {
  json.field("address", link.address.empty() ? std::nullopt : std::optional(link.address));
  json.field("speed_gts", link.speed_gts).field("width", link.width);
  json.field("max_speed_gts", link.max_speed_gts).field("max_width", link.max_width);
}

void write_pci(JsonWriter& json, const PciFunction& pci) {
  write_pci_link_fields(json.begin_object(), pci.link);
  json.field("vendor_id", pci.vendor_id).field("device_id", pci.device_id).field("numa_node", pci.numa_node);
  write_each(json.field("physical_function", pci.physical_function).key("bridges"), pci.bridges,
             [](JsonWriter& out, const PciLink& bridge) {
               write_pci_link_fields(out.begin_object(), bridge);
               out.end();
             });
  json.end();
}

void write_limits(JsonWriter& json, const DeviceLimits& limits) {
  json.begin_object()
      .field("max_pd", limits.max_pd)
      .field("max_cq", limits.max_cq)
      .field("max_qp", limits.max_qp);
  json.field("max_mr", limits.max_mr)
      .field("max_srq", limits.max_srq)
      .field("max_mr_size", limits.max_mr_size)
      .end();
}

void write_resource_counts(JsonWriter& json, const DeviceAccount* held) {
  json.key("resources");
  if (held == nullptr) {
    json.null();
    return;
  }
  json.begin_object();
  for (const ResourceKind kind : kResourceKinds) json.field(to_string(kind), held->counts[kind]);
  json.end();
}

void write_device(JsonWriter& json, const DeviceView& view, const Accounts& accounts) {
  const Device& device = view.device;
  json.begin_object().field("name", device.name).field("key", device.key).field("driver", device.driver);
  json.field("firmware", device.firmware).field("model", device.model).field("board_id", device.board_id);
  json.field("hardware_revision", device.hardware_revision).field("serial", device.serial);
  json.field("description", device.description)
      .field("node_type", device.node_type)
      .field("node_guid", device.node_guid);
  json.field("system_image_guid", device.system_image_guid).field("verbs_node", device.verbs_node);
  write_other_namespace(json, device.moved_to);
  write_known(json, "pci", device.pci, write_pci);
  write_known(json, "limits", device.limits, write_limits);
  write_resource_counts(json, accounts.find_device(device.name));
  write_attributes(json, device.attributes);
  write_each(json.key("ports"), view.ports, write_port);
  json.end();
}

}  // namespace

std::string render_status_json(const StatusReport& report) {
  const NodeState& node = report.node;
  JsonWriter json;
  json.begin_document().field("time", format_time(node.snapshot.time)).field("result", report.verdict.result);
  write_host(json, node.snapshot.host);
  write_each(json.key("devices"), node.devices,
             [&node](JsonWriter& out, const DeviceView& view) { write_device(out, view, node.accounts); });
  write_unseen_devices(json, node.snapshot.unseen);
  write_headroom_summary(json, report.headroom);
  write_each(json.key("findings"), report.verdict.findings, write_finding);
  write_problems(json, report.problems);
  return json.finish();
}

}  // namespace verbena
