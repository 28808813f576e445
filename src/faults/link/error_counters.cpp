#include "faults/link/error_counters.hpp"

namespace verbena::faults {

double RisenCounters::count(std::string_view name) const {
  const auto found = past_.rises.find(name);
  return found == past_.rises.end() ? 0 : sum_within(found->second, now_, window_);
}

double RisenCounters::add(std::string_view name) {
  const double risen = count(name);
  if (risen == 0) return 0;
  total_ += risen;
  risen_.emplace_back(risen, name);
  std::ranges::sort(risen_, std::greater());
  return risen;
}

std::string RisenCounters::text() const {
  std::vector<std::string> parts;
  for (const auto& [risen, name] : risen_) parts.push_back(fmt::format("{} +{:.0f}", name, risen));
  const Duration span = std::chrono::ceil<std::chrono::duration<int, std::deci>>(
      past_.watched > Duration() && total_ == 0 ? std::min(window_, past_.watched) : window_);
  return (parts.empty() ? "none" : join(parts, ", ")) + " in " + format_duration(span);
}

Outcome RisenCounters::describe(Outcome outcome) const {
  outcome.observed = text();
  outcome.summary = "errors are rising: " + outcome.observed;
  for (const auto& [risen, name] : risen_) outcome.counters.push_back(name);
  return outcome;
}

Outcome judge_visibility(const CounterSample& sample, bool has_earlier, const PortCounters& counters,
                         const std::function<bool(std::string_view)>& is_counted) {
  std::vector<std::string> unseen;
  std::vector<std::string> saturated;
  std::optional<Error> failure =
      sample.failures.empty() ? std::nullopt : std::optional(sample.failures.front());
  bool compared = false;
  for (const CommonTrend& trend : counters.all()) {
    if (trend.counter->group != CounterGroup::error || !is_counted(trend.counter->name)) continue;
    compared = compared || trend.change.known();
    if (!trend.change) unseen.push_back(trend.label());
    if (trend.saturated) saturated.push_back(trend.label());
    if (!trend.saturated && trend.change.failed()) failure = trend.change.error();
  }
  Outcome outcome =
      !saturated.empty() ? advised(join(saturated, ", ") + " at the maximum, so new errors do not show",
                                   kFewErrors, "Find the cause, then clear the counters with `perfquery -R`.")
      : !has_earlier     ? skipped("one sample only; --window takes two")
      : failure          ? unread(*failure, "every error counter", kFewErrors)
      : !compared
          ? skipped("the port has no error counters")
          : passed(unseen.empty()
                       ? ""
                       : fmt::format(", but the port does not fill {} of its counters", unseen.size()),
                   kFewErrors);
  outcome.counters = std::move(unseen);
  return outcome;
}

}  // namespace verbena::faults
