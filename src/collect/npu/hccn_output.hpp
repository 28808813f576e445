#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "collect/npu/reply.hpp"
#include "model/device.hpp"

namespace verbena::npu {

struct ActiveObjects {
  Reading<std::uint64_t> pd;
  Reading<std::uint64_t> mr;
  Reading<std::uint64_t> cq;
  Reading<std::uint64_t> qp;
};

// What hccn_tool has told of one chip.
struct ChipReadings {
  Port port{.link_layer = LinkLayer::ethernet, .netdev = Netdev{}};
  ActiveObjects active;
  MonoTime active_time;
  std::shared_ptr<const std::vector<Cable>> cables;
};

enum class QueryKind : std::uint8_t {
  sample,   // adds to Port::counters
  objects,  // with each sample, if resources are wanted
  setting,
};

// One call, `hccn_tool -i ID OPTION -g [MORE]`. Only -g is ever passed: -c clears counters and -s sets.
struct Query {
  std::string_view option;
  std::string_view more;
  QueryKind kind;
  // Replaces all that this call gives, with unknowns where the reply lacks it.
  void (*read)(const Reply& reply, ChipReadings& readings);
  bool is_brief = false;      // one of the few that are made under CollectOptions::is_brief
  bool follows_link = false;  // a setting that is out of date once the link has changed

  bool is_setting() const { return kind == QueryKind::setting; }
};

// In the order of calling. A hang costs the calls after it, so what matters most comes first, and the optics,
// on their slow I2C bus, last.
std::span<const Query> hccn_queries();

void read_optics(const Reply& reply, ChipReadings& readings);

void set_attribute(std::vector<Attribute>& attributes, std::string_view name, Reading<std::string> value);

}  // namespace verbena::npu
