#pragma once

#include <optional>
#include <string_view>
#include <type_traits>
#include <vector>

#include "model/snapshot_schema.hpp"

namespace verbena {

// Calls visit(name, reading) for every Reading in `value` that is unknown, at any depth. `value` may be
// const.
template <class T, class Visit>
void each_unknown(T& value, const Visit& visit, std::string_view name = {}) {
  using Plain = std::remove_const_t<T>;
  if constexpr (requires { value.known(); }) {
    value.known() ? each_unknown(*value, visit, name) : visit(name, value);
  } else if constexpr (requires { value.has_value(); }) {
    if (value) each_unknown(*value, visit, name);
  } else if constexpr (std::is_same_v<T, const CounterSample>) {
    for (const Counter& counter : value.counters) each_unknown(counter.value, visit, counter.name.text());
  } else if constexpr (std::is_same_v<T, CounterSample>) {
    for (Counter& counter : value.counters.edit()) each_unknown(counter.value, visit, counter.name.text());
  } else if constexpr (std::is_same_v<Plain, Attribute> || std::is_same_v<Plain, Measurement>) {
    each_unknown(value.value, visit, value.name);
  } else if constexpr (requires(Plain list) { list.emplace_back(); }) {
    for (auto& item : value) each_unknown(item, visit, name);
  } else if constexpr (std::is_class_v<Plain> && requires { sizeof(Schema<Plain>); }) {
    const auto field = [&visit](std::string_view member_name, auto& member) {
      if (member_name != "earlier") each_unknown(member, visit, member_name);
    };
    Schema<Plain>::fields(value, field);
  }
}

}  // namespace verbena
