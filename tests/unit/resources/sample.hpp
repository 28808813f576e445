#pragma once

#include <memory>
#include <string>

#include "model/holdings_builder.hpp"
#include "model/resource_set.hpp"

namespace verbena::sample {

inline Owner process(std::uint32_t pid, const std::string& cgroup = "/", std::uint64_t start_ticks = 100) {
  return {.pid = pid,
          .start_ticks = start_ticks,
          .command = std::string("train"),
          .cgroup = cgroup,
          .pinned_bytes = std::uint64_t{8192},
          .memlock_bytes = std::uint64_t{16384},
          .memlock_exempt = false};
}

inline void add_mrs(HoldingsBuilder& builder, const Owner& owner, std::uint32_t first_id,
                    std::uint32_t count) {
  const std::uint32_t index = builder.owner_index(owner);
  for (std::uint32_t i = 0; i < count; ++i) builder.add(ResourceKind::mr, {first_id + i, index, 1, 4096});
}

inline DeviceResources device(const std::string& name, const HoldingsBuilder& builder) {
  DeviceResources result{.name = name, .holdings = std::make_shared<const Holdings>(builder.build())};
  for (const ResourceKind kind : kResourceKinds) result.counts[kind] = result.holdings->objects[kind].size();
  return result;
}

}  // namespace verbena::sample
