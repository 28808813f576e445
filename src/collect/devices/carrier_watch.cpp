#include "collect/devices/carrier_watch.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

namespace verbena {
namespace {

// Those whose query_port calls ib_get_eth_speed, by the driver of their PCI function. Others, such as mlx5
// with link aggregation, can have a state that no one netdev shows.
bool follows_its_netdev(const Reading<std::string>& driver) {
  constexpr auto kDrivers = std::to_array<std::string_view>(
      {"cxgb4", "enic", "erdma", "hns3", "i40e", "iavf", "ice", "idpf", "irdma", "rxe", "siw"});
  return driver && std::ranges::count(kDrivers, *driver) > 0;
}

}  // namespace

bool CarrierWatch::is_unchanged(DeviceFiles& files, const Reading<std::string>& driver, const Port& port) {
  const bool active = port.state.is(PortState::active);
  if (!follows_its_netdev(driver) || !port.state || !port.netdev || (active && port.netdev->speed_gbps)) {
    forget();
    return false;
  }
  const std::optional<Carrier> carrier = read(files, port.netdev->name);
  // A driver hears of a change up to a second late, so it is asked until it agrees.
  return std::exchange(last_, carrier) == carrier && carrier && (carrier == Carrier::present) == active;
}

std::optional<CarrierWatch::Carrier> CarrierWatch::read(DeviceFiles& files, const std::string& netdev) {
  const auto text = files.text("/sys/class/net/" + netdev + "/carrier");
  if (!text) return text.error().errno_value == EINVAL ? std::optional(Carrier::set_down) : std::nullopt;
  return *text == "0" ? Carrier::absent : Carrier::present;
}

}  // namespace verbena
