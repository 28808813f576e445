#pragma once

#include <vector>

#include "derive/resources/accounting.hpp"

namespace verbena {

// Use against each limit that binds the owners in `accounts`, fullest first. With `narrowed`, devices and
// cgroups that hold none of those owners are left out.
std::vector<LimitUse> limit_uses(const Accounts& accounts, const ResourceSet& resources,
                                 const std::vector<Device>& devices, bool narrowed);

}  // namespace verbena
