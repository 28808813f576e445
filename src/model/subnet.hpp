#pragma once

#include <string>

#include "model/device.hpp"

namespace verbena {

// `address` lies in the subnet of `network`. Without a prefix length, that is the one address.
bool in_subnet(const std::string& address, const IpAddress& network);

}  // namespace verbena
