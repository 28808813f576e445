#include "headroom/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/enum_names.hpp"
#include "base/text.hpp"

namespace verbena {
namespace {

constexpr EnumNames<WorkloadClass, 3> kWorkloadClassNames{{"dedicated", "shared", "best_effort"}};

}  // namespace

std::string_view to_string(CpuModel model) {
  return EnumNames<CpuModel, 2>{{"verbena", "katalyst"}}.name(model);
}

std::string_view to_string(WorkloadClass workload_class) { return kWorkloadClassNames.name(workload_class); }

Result<> convert_cpus(const Node& node, CpuSet& cpus) {
  std::vector<std::string> items;
  VERBENA_TRY(convert(node, items));
  const auto parsed = CpuSet::parse(join(items, ","));
  if (!parsed) return node.reject(parsed.error().message);
  cpus = *parsed;
  return {};
}

bool read_cpus(Fields& fields, std::string_view name, CpuSet& cpus) {
  const Node* node = fields.take(name);
  return node != nullptr && fields.check(convert_cpus(*node, cpus));
}

std::optional<double> read_figure(Fields& fields, std::string_view name, double most) {
  const Node* node = fields.take(name);
  double figure = 0;
  if (node == nullptr || !fields.check(convert(*node, figure))) return std::nullopt;
  if (figure >= 0 && figure <= most) return std::abs(figure);  // never -0
  fields.check(node->reject(figure < 0 ? fmt::format("{} is negative", figure)
                                       : fmt::format("{} is above the limit of {}", figure, most)));
  return std::nullopt;
}

std::optional<WorkloadClass> read_workload_class(Fields& fields) {
  const Node* node = fields.take("class");
  std::string text;
  if (node == nullptr || !fields.check(convert(*node, text))) return std::nullopt;
  std::string name = to_lower(trim(text));
  std::ranges::replace_if(name, [](char letter) { return letter == '-' || letter == ' '; }, '_');
  const auto found = kWorkloadClassNames.parse(name == "besteffort" ? "best_effort" : name);
  if (!found) fields.check(node->reject(quoted_text(text) + " is not dedicated, shared or best_effort"));
  return found;
}

void read_cpu_policy(Fields& fields, CpuPolicy& policy) {
  fields.read("reclaim", policy.reclaim);
  if (const auto reserve = read_figure(fields, "reserved_for_allocate"))
    policy.reserved_for_allocate = *reserve;
  if (read_figure(fields, "min_reclaimed")) fields.read("min_reclaimed", policy.min_reclaimed);
  read_cpus(fields, "system_cpus", policy.system_cpus);
  read_cpus(fields, "reclaim_pool", policy.reclaim_pool);
}

}  // namespace verbena
