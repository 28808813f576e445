#pragma once

#include <string>

#include "base/reading.hpp"
#include "collect/options.hpp"

namespace verbena {

struct PackageVersions {
  Reading<std::string> rdma_core;
  Reading<std::string> linux_firmware;
};

// From dpkg's status file, or on a live host from `rpm -q`.
PackageVersions read_package_versions(const CollectOptions& options);

}  // namespace verbena
