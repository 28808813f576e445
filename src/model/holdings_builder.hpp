#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "model/resource_set.hpp"

namespace verbena {

// For DeviceResources::notes, on an mlx5 device that a process has open.
inline constexpr std::string_view kDevxNote =
    "the kernel does not count objects made through DEVX (UCX's QPs and CQs), so counts may be short";

// Gathers one device's objects in any order, with repeats.
class HoldingsBuilder {
 public:
  // The index for ResourceObject::owner. Owners of one key share it.
  std::uint32_t owner_index(const Owner& owner);
  void add(ResourceKind kind, ResourceObject object) { holdings_.objects[kind].push_back(std::move(object)); }
  // The first reason is kept.
  void mark_incomplete(ResourceKind kind, const Error& reason);

  // The kernel forgets the pid of a thread that has exited. Its objects go to the process that holds the rest
  // of their context.
  Holdings build() const;

 private:
  Holdings holdings_;
  std::map<std::string, std::uint32_t> indexes_;
};

}  // namespace verbena
