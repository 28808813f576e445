#include "collect/cable/cable_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "collect/cable/adapter_label.hpp"
#include "collect/cable/ethtool_link.hpp"
#include "collect/cable/infiniband_neighbour.hpp"
#include "collect/cable/mlxlink.hpp"
#include "collect/devices/inventory.hpp"
#include "collect/devices/sysfs_values.hpp"

namespace verbena {
namespace {

// A link that flaps must not keep the module's bus busy.
constexpr Duration kLeastGapForChanges = std::chrono::seconds(5);
// Beyond these, ports are the planes of one cable or the representors of a switchdev.
constexpr std::size_t kMostCages = 2;

// InfiniBand is what a port is when it names no link layer.
bool may_be_infiniband(const Port& port) {
  return !port.link_layer || *port.link_layer == LinkLayer::infiniband;
}

bool is_nvidias(const Device& device) {
  return (device.driver ? *device.driver : device.name).starts_with("mlx");
}

}  // namespace

CableReader::CableReader(DeviceLocation location, CollectOptions options)
    : location_(std::move(location)), options_(std::move(options)) {}

bool CableReader::request(Parts parts, bool link_changed) {
  if (location_.physical_function || !location_.subfunction.empty()) return false;
  parts = parts & (options_.use_kernel ? Parts::cables | Parts::all_cables | Parts::labels : Parts::labels);
  follows_link_ = follows_link_ || has(parts, Parts::cables);
  link_changed_ = follows_link_ && (link_changed_ || link_changed);
  if (link_changed_ && mono_now() >= next_for_change_) {
    link_changed_ = false;
    next_for_change_ = mono_now() + kLeastGapForChanges;
    parts = parts | Parts::cables;
  }
  return (requested_ |= static_cast<unsigned>(parts)) != 0;
}

void CableReader::read(const Device& device) {
  const auto parts = static_cast<Parts>(requested_.exchange(0));
  const Parts wanted = options_.cable_parts ? options_.cable_parts(device) : parts;
  if (has(wanted, Parts::cables | Parts::all_cables)) read_cables(device, has(wanted, Parts::all_cables));
  if (!has(parts, Parts::labels) || location_.pci_folder.empty()) return;
  at_label_ = true;
  label_.set(
      std::make_shared<AdapterLabel>(read_adapter_label(options_.root, location_, label_.get().get())));
  at_label_ = false;
}

void CableReader::read_cables(const Device& device, bool all) {
  auto before = std::exchange(watches_, {});
  const auto cables = std::make_shared<std::vector<Cable>>();
  for (const Port& port : device.ports) {
    if (device.ports.size() > kMostCages && port.number > 1) break;
    std::vector<const Netdev*> netdevs = cabled_netdevs(port);
    if (netdevs.empty()) netdevs.push_back(nullptr);
    for (const Netdev* netdev : netdevs) {
      const std::pair key(port.number, netdev != nullptr && stands_on_bond(port) ? netdev->name : "");
      watches_.insert(before.extract(key));
      Watch& watch = watches_[key];
      std::tie(watch.cable.port, watch.cable.member) = key;
      const bool is_here = netdev != nullptr && is_netdev_here(options_.root, netdev->name);
      read_cable(device, port, is_here ? netdev : nullptr, all, watch);
      cables->push_back(watch.cable);
    }
  }
  cables_.set(cables);
}

// An empty cage may cost a line in the kernel's log at each try, and a refused management packet a trap. So
// what has failed is tried again only once the link has changed. On a link that is up, a module that does not
// answer is also tried after ever longer pauses.
void CableReader::read_cable(const Device& device, const Port& port, const Netdev* netdev, bool all,
                             Watch& watch) {
  Cable& cable = watch.cable;
  const bool up = has_link(port, netdev);
  const bool is_new = std::exchange(watch.is_new, false);
  const auto reason = netdev != nullptr ? netdev->down_reason : std::nullopt;
  const bool changed = (std::exchange(watch.down_reason, reason) != reason || up != cable.was_up) && !is_new;
  const auto is_due = [&](const auto& reading) {
    return changed || (all && (reading || reading.error().cause == Cause::not_read));
  };
  const int refusal = cable.module ? 0 : cable.module.error().errno_value;
  watch.silences = refusal == EIO && !changed ? watch.silences + 1 : 0;
  const bool is_worth_a_try = refusal == EIO ? std::has_single_bit(watch.silences) : refusal != EOPNOTSUPP;
  if ((up && is_worth_a_try) || is_due(cable.module)) read_module(device, port, netdev, up, cable);
  cable.was_up = up && has_link(port, netdev);
  if (netdev != nullptr) {
    if (options_.repeated) cable.neighbour = watch.listener.listen(netdev->name);
    cable.bus_name = options_.root.link_name("/sys/class/net/" + netdev->name + "/device").value_or("");
  } else if (!may_be_infiniband(port)) {
    cable.neighbour = Error{Cause::unsupported, "the port has no netdev here on which to hear LLDP"};
  } else if (!up) {
    cable.neighbour = Error{Cause::unsupported, "the link is down"};
  } else if (is_due(cable.neighbour)) {
    cable.neighbour = ask_infiniband_neighbour(device.name, port.number);
  }
}

void CableReader::read_module(const Device& device, const Port& port, const Netdev* netdev, bool up,
                              Cable& cable) {
  const Error no_way{Cause::unsupported, "the kernel does not give it for this port", EOPNOTSUPP};
  cable.fec_mode = netdev != nullptr ? read_fec_mode(netdev->name) : fail(no_way);
  cable.module = netdev != nullptr ? read_netdev_module(netdev->name, up) : fail(no_way);
  cable.ber_since_clear.reset();
  cable.down_reason.reset();
  if (cable.module || cable.module.error().errno_value != EOPNOTSUPP || !is_nvidias(device) ||
      device.ports.size() > kMostCages)
    return;
  auto told = ask_mlxlink(runner_, device.name, port.number, options_.timeout * 4 / 5);
  if (!told) {
    cable.module = told.error();
    if (!cable.fec_mode) cable.fec_mode = told.error();
    return;
  }
  cable.module = std::move(told->module);
  if (!cable.fec_mode) cable.fec_mode = std::move(told->fec_mode);
  cable.ber_since_clear = told->ber_since_clear;
  cable.down_reason = std::move(told->down_reason);
}

bool CableReader::has_link(const Port& port, const Netdev* netdev) const {
  if (netdev != nullptr) return options_.root.read_text("/sys/class/net/" + netdev->name + "/carrier") == "1";
  if (!may_be_infiniband(port)) return port.state.is(PortState::active);
  return options_.root.read_text(port_folder(location_, port.number) + "/phys_state")
             .and_then(sysfs::parse_physical_state) == "link_up";
}

void CableReader::fill(Device& device, bool stuck) const {
  device.cables = cables_.get();
  device.label = label_.get();
  if (!stuck && !device.failure) return;
  const Error reason = device.failure.value_or(
      Error{Cause::timed_out, fmt::format("no answer within {}", format_duration(options_.timeout))});
  if (at_label_ && !device.label) device.label = std::make_shared<AdapterLabel>(AdapterLabel{reason, reason});
  if (!options_.use_kernel || (at_label_ && !device.failure) || (!stuck && !device.cables)) return;
  std::vector<Cable> cables = device.cables ? *device.cables : std::vector<Cable>();
  if (!device.cables) {
    for (const Port& port : device.ports) cables.push_back({.port = port.number});
  }
  for (Cable& cable : cables)
    cable = {cable.port, cable.member, cable.bus_name, true, reason, reason, reason};
  device.cables = std::make_shared<std::vector<Cable>>(std::move(cables));
}

}  // namespace verbena
