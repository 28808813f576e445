#pragma once

#include <optional>
#include <string>

#include "model/cable.hpp"

// What the driver of a netdev tells of its cable. Each call can hang.
namespace verbena {

Result<Transceiver> read_netdev_module(const std::string& netdev);
Result<std::string> read_fec_mode(const std::string& netdev);
// None while the link is up, or if the driver gives none.
std::optional<std::string> read_down_reason(const std::string& netdev);

// An extended state and substate of linux/ethtool.h, in ethtool's words. Substate 0 is none.
std::string down_reason_text(unsigned state, unsigned substate);

}  // namespace verbena
