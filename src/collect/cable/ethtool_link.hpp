#pragma once

#include <optional>
#include <string>

#include "model/cable.hpp"

// What the driver of a netdev tells of its cable. Each call can hang.
namespace verbena {

Result<Transceiver> read_netdev_module(const std::string& netdev, bool has_link);
Result<std::string> read_fec_mode(const std::string& netdev);
// None while the link is up, or if the driver gives none.
std::optional<std::string> read_down_reason(const std::string& netdev);

// What a driver's refusal to read a module means. Its errno is EIO wherever no module has answered.
Error explain_module_error(Error error, bool has_link);
// An extended state and substate of linux/ethtool.h, in ethtool's words. Substate 0 is none.
std::string down_reason_text(unsigned state, unsigned substate);

}  // namespace verbena
