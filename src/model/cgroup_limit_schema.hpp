#pragma once

#include "model/resource_set.hpp"
#include "model/schema.hpp"

namespace verbena {

template <>
struct Schema<CgroupLimit> {
  static void fields(auto& x, auto& field) {
    field("cgroup", x.cgroup);
    field("device", x.device);
    field("max_handles", x.max_handles);
    field("max_objects", x.max_objects);
    field("handles", x.handles);
    field("objects", x.objects);
  }
};

}  // namespace verbena
