#pragma once

#include "model/cable_schema.hpp"
#include "model/device.hpp"
#include "model/schema.hpp"

namespace verbena {

template <>
struct Schema<PortState> {
  static constexpr auto kLast = PortState::active;
};

template <>
struct Schema<LinkLayer> {
  static constexpr auto kLast = LinkLayer::unspecified;
};

template <>
struct Schema<GidType> {
  static constexpr auto kLast = GidType::roce_v2;
};

template <>
struct Schema<Attribute> {
  static void fields(auto& x, auto& field) {
    field("name", x.name);
    field("value", x.value);
  }
};

template <>
struct Schema<Measurement> {
  static void fields(auto& x, auto& field) {
    field("name", x.name);
    field("help", x.help);
    field("lane", x.lane);
    field("value", x.value);
  }
};

template <>
struct Schema<Gid> {
  static void fields(auto& x, auto& field) {
    field("index", x.index);
    field("gid", x.gid);
    field("type", x.type);
    field("netdev", x.netdev);
  }
};

template <>
struct Schema<Pkey> {
  static void fields(auto& x, auto& field) {
    field("index", x.index);
    field("key", x.key);
  }
};

template <>
struct Schema<IpAddress> {
  static void fields(auto& x, auto& field) {
    field("address", x.address);
    field("prefix_length", x.prefix_length);
  }
};

template <>
struct Schema<Netdev> {
  static void fields(auto& x, auto& field) {
    field("name", x.name);
    field("up", x.up);
    field("carrier", x.carrier);
    field("mac", x.mac);
    field("mtu", x.mtu);
    field("speed_gbps", x.speed_gbps);
    field("vlan_id", x.vlan_id);
    field("addresses", x.addresses);
    field("physical_port", x.physical_port);
    field("down_reason", x.down_reason);
  }
};

template <>
struct Schema<BondMember> {
  static void fields(auto& x, auto& field) {
    field("netdev", x.netdev);
    field("active", x.active);
  }
};

template <>
struct Schema<Bond> {
  static void fields(auto& x, auto& field) {
    field("netdev", x.netdev);
    field("mode", x.mode);
    field("members", x.members);
  }
};

template <>
struct Schema<Port> {
  static void fields(auto& x, auto& field) {
    field("number", x.number);
    field("state", x.state);
    field("physical_state", x.physical_state);
    field("rate_gbps", x.rate_gbps);
    field("rate_detail", x.rate_detail);
    field("counters", x.counters);
    field("earlier", x.earlier);
    field("link_layer", x.link_layer);
    field("guid", x.guid);
    field("lid", x.lid);
    field("lmc", x.lmc);
    field("sm_lid", x.sm_lid);
    field("sm_sl", x.sm_sl);
    field("capability_mask", x.capability_mask);
    field("active_mtu", x.active_mtu);
    field("max_mtu", x.max_mtu);
    field("gids", x.gids);
    field("lacks_gid_table", x.lacks_gid_table);
    field("pkeys", x.pkeys);
    field("netdev", x.netdev);
    field("vlans", x.vlans);
    field("bond", x.bond);
    field("attributes", x.attributes);
    field("measurements", x.measurements);
  }
};

template <>
struct Schema<PciLink> {
  static void fields(auto& x, auto& field) {
    field("address", x.address);
    field("speed_gts", x.speed_gts);
    field("width", x.width);
    field("max_speed_gts", x.max_speed_gts);
    field("max_width", x.max_width);
  }
};

template <>
struct Schema<PciFunction> {
  static void fields(auto& x, auto& field) {
    field("link", x.link);
    field("bridges", x.bridges);
    field("vendor_id", x.vendor_id);
    field("device_id", x.device_id);
    field("numa_node", x.numa_node);
    field("physical_function", x.physical_function);
  }
};

template <>
struct Schema<DeviceLimits> {
  static void fields(auto& x, auto& field) {
    field("max_pd", x.max_pd);
    field("max_cq", x.max_cq);
    field("max_qp", x.max_qp);
    field("max_mr", x.max_mr);
    field("max_srq", x.max_srq);
    field("max_mr_size", x.max_mr_size);
  }
};

template <>
struct Schema<Device> {
  static void fields(auto& x, auto& field) {
    field("name", x.name);
    field("key", x.key);
    field("in_kernel", x.in_kernel);
    field("driver", x.driver);
    field("firmware", x.firmware);
    field("node_type", x.node_type);
    field("node_guid", x.node_guid);
    field("system_image_guid", x.system_image_guid);
    field("description", x.description);
    field("model", x.model);
    field("board_id", x.board_id);
    field("hardware_revision", x.hardware_revision);
    field("serial", x.serial);
    field("verbs_node", x.verbs_node);
    field("pci", x.pci);
    field("limits", x.limits);
    field("attributes", x.attributes);
    field("ports", x.ports);
    field("failure", x.failure);
    field("moved_to", x.moved_to);
    field("cables", x.cables);
    field("label", x.label);
  }
};

}  // namespace verbena
