#include "faults/fault.hpp"

namespace verbena::faults {
namespace {

// UCX_TLS lists what is allowed, or after ^ what is forbidden.
bool allows_rdma(std::string_view value) {
  const bool forbids = value.starts_with('^');
  std::vector<std::string> names;
  for (const std::string_view item : split(value.substr(forbids ? 1 : 0), ','))
    names.push_back(to_lower(trim(item.substr(item.starts_with('\\') ? 1 : 0))));
  const auto has = [&names](std::string_view name) { return std::ranges::count(names, name) > 0; };
  if (forbids) return !has("all") && !has("ib") && !(has("rc") && has("ud") && has("dc"));
  return has("all") || has("ib") || has("srd") || std::ranges::any_of(names, [](const std::string& name) {
           return name.starts_with("rc") || name.starts_with("ud") || name.starts_with("dc");
         });
}

void judge_job_transport(const NodeState& node, Findings& findings) {
  for (const JobSetting& setting : node.job.all) {
    const bool is_off = setting.name == "NCCL_IB_DISABLE" ? number_in(setting).value_or(0) != 0
                        : setting.name == "NCCL_NET"
                            ? to_lower(trim(setting.value)) == "socket"
                            : setting.name == "UCX_TLS" && !allows_rdma(setting.value);
    if (!is_off) continue;
    findings.add(setting.name, warned(fmt::format("with {}, {} will not use RDMA", quoted_text(setting.value),
                                                  library_of(setting.name)),
                                      "a job on the fabric",
                                      "Unset " + setting.name +
                                          (setting.file.empty() ? "." : " in " + setting.file + ".")) |
                                   Blame::caller);
  }
}

}  // namespace

Fault job_transport() {
  return {
      .id = "job.devices",
      .rule =
          "The caller is also warned when NCCL_IB_DISABLE, NCCL_NET or UCX_TLS keeps its library off RDMA.",
      .judge = judge_job_transport};
}

}  // namespace verbena::faults
