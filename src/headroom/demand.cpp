#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "base/units.hpp"
#include "headroom/fit.hpp"

namespace verbena {
namespace {

const std::vector<std::string>& demand_terms() {
  static const std::vector<std::string> terms{"qps",  "cqs",  "mrs",           "pinned",  // as kLendables
                                              "cpus", "gbps", "transmit_gbps", "receive_gbps"};
  return terms;
}

Result<> set_demand_count(Lendable kind, std::string_view value, std::uint64_t& count) {
  if (kind == Lendable::pinned_bytes) {
    VERBENA_ASSIGN(count, parse_size(value));
    return {};
  }
  const auto number = parse_uint(value);
  if (!number || *number > UINT32_MAX) return invalid(quoted_text(value) + " is not a count");
  count = *number;
  return {};
}

Result<> set_demand_term(const std::string& term, std::string_view value, Demand& demand) {
  const auto index =
      static_cast<std::size_t>(std::ranges::find(demand_terms(), term) - demand_terms().begin());
  if (index < kLendables.size())
    return set_demand_count(kLendables.at(index), value, demand.objects.at(index));
  const auto number = parse_double(value);
  if (!number || *number < 0) return invalid(quoted_text(value) + " is not a number of 0 or more");
  if (term == "cpus") demand.cpus = *number;
  if (term == "gbps" || term == "transmit_gbps")
    demand.transmit_gbps = std::max(demand.transmit_gbps, *number);
  if (term == "gbps" || term == "receive_gbps") demand.receive_gbps = std::max(demand.receive_gbps, *number);
  return {};
}

Failure unknown_demand_term(const std::string& term) {
  const auto meant = closest_word(term, demand_terms());
  return invalid(
      fmt::format("unknown term {}; {}", quoted_text(term),
                  meant ? "did you mean '" + *meant + "'?" : "the terms are " + join(demand_terms(), ", ")));
}

}  // namespace

bool Demand::needs_nic() const {
  return transmit_gbps > 0 || receive_gbps > 0 ||
         std::ranges::any_of(objects, [](auto count) { return count > 0; });
}

Result<Demand> parse_demand(std::string_view text) {
  Demand demand;
  std::set<std::string> seen;
  for (const std::string_view item : split(text, ',')) {
    if (trim(item).empty()) continue;
    const auto parts = split(item, '=');
    if (parts.size() != 2) return invalid(quoted_text(trim(item)) + " is not TERM=AMOUNT, such as cpus=8");
    std::string term = to_lower(trim(parts[0]));
    std::ranges::replace(term, '-', '_');
    if (std::ranges::count(demand_terms(), term) == 0) return unknown_demand_term(term);
    if (!seen.insert(term).second) return invalid(term + " is given twice");
    if (const auto set = set_demand_term(term, trim(parts[1]), demand); !set)
      return fail(set.error().within(term));
  }
  if (seen.empty()) return invalid("name what is wanted, such as cpus=8,gbps=50");
  return demand;
}

}  // namespace verbena
