#include "model/device.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

#include "base/enum_names.hpp"

namespace verbena {

std::string_view to_string(PortState state) {
  return EnumNames<PortState, 4>{{"down", "init", "armed", "active"}}.name(state);
}

std::string_view to_string(LinkLayer layer) {
  return EnumNames<LinkLayer, 3>{{"infiniband", "ethernet", "unspecified"}}.name(layer);
}

std::string_view to_string(GidType type) { return EnumNames<GidType, 2>{{"v1", "roce_v2"}}.name(type); }

const Counter* CounterSample::find(std::string_view name) const {
  const auto text_of = [](const Counter& counter) -> std::string_view { return counter.name.text(); };
  const auto found = std::ranges::lower_bound(counters, name, {}, text_of);
  return found != counters.end() && text_of(*found) == name ? &*found : nullptr;
}

std::string Gid::address() const {
  in6_addr bytes{};
  if (inet_pton(AF_INET6, gid.c_str(), &bytes) != 1) return gid;
  std::array<char, INET6_ADDRSTRLEN> text{};
  return is_ipv4() ? inet_ntop(AF_INET, &bytes.s6_addr[12], text.data(), text.size())
                   : inet_ntop(AF_INET6, &bytes, text.data(), text.size());
}

bool Gid::is_ipv4() const { return gid.starts_with("0000:0000:0000:0000:0000:ffff:"); }
bool Gid::is_link_local() const { return gid.starts_with("fe80:"); }

const Port* Device::find_port(unsigned number) const {
  const auto found = std::ranges::find(ports, number, &Port::number);
  return found == ports.end() ? nullptr : &*found;
}

const Attribute* find_attribute(const std::vector<Attribute>& attributes, std::string_view name) {
  const auto found = std::ranges::find(attributes, name, &Attribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

Reading<std::string> attribute_value(const std::vector<Attribute>& attributes, std::string_view name) {
  const Attribute* attribute = find_attribute(attributes, name);
  return attribute != nullptr ? attribute->value : Reading<std::string>();
}

bool stands_on_bond(const Port& port) {
  return port.netdev && port.bond && port.bond->netdev.name == port.netdev->name;
}

std::vector<const Netdev*> cabled_netdevs(const Port& port) {
  if (!port.link_layer.is(LinkLayer::ethernet) || !port.netdev) return {};
  if (!stands_on_bond(port)) return {&*port.netdev};
  std::vector<const Netdev*> netdevs;
  for (const BondMember& member : port.bond->members) netdevs.push_back(&member.netdev);
  return netdevs;
}

std::string member_counter(std::string_view member, std::string_view counter) {
  return std::string("ethtool/member.").append(member).append(".").append(counter);
}

std::string port_name(const std::string& device, unsigned port) {
  return device + "/" + std::to_string(port);
}

std::string port_name(const Device& device, const Port& port) { return port_name(device.name, port.number); }

}  // namespace verbena
