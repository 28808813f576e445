#include <algorithm>
#include <map>
#include <set>

#include "derive/resources/accounting.hpp"
#include "render/metrics/node_metrics.hpp"

namespace verbena {
namespace {

void add_resource_counts(MetricWriter& metrics, const Accounts& accounts) {
  MetricFamily& counts =
      metrics.gauge("verbena_resources", "device, kind",
                    "Objects on the device. The kinds are pd, cq, qp, cm_id, mr, ctx and srq.");
  MetricFamily& bytes =
      metrics.gauge("verbena_registered_bytes", "device", "The length of all memory regions.");
  MetricFamily& states = metrics.gauge("verbena_queue_pairs", "device, state", "Queue pairs in each state.");
  for (const DeviceAccount& device : accounts.devices) {
    const Labels labels{{"device", device.name}};
    for (const ResourceKind kind : kResourceKinds)
      counts.add(labels.with("kind", to_string(kind)), device.counts[kind]);
    if (!device.listed) continue;
    if (!device.listed->partial[ResourceKind::mr]) bytes.add(labels, device.listed->mr_bytes);
    if (device.listed->partial[ResourceKind::qp]) continue;
    for (const auto& [state, count] : device.listed->qp_states)
      states.add(labels.with("state", state), count);
  }
}

void add_resource_limits(MetricWriter& metrics, const Accounts& accounts) {
  MetricFamily& limits =
      metrics.gauge("verbena_resource_limit", "device, kind", "The most objects that the device allows.");
  MetricFamily& fullest =
      metrics.gauge("verbena_resource_use_ratio", "scope, resource, device",
                    "Use against the fullest limit of its scope: device, cgroup or memlock.");
  std::set<std::string> added;
  for (const LimitUse& use : accounts.limits) {
    if (use.scope == LimitScope::device)
      limits.add({{"device", use.device}, {"kind", use.resource}}, use.limit);
    Labels labels{{"scope", to_string(use.scope)}, {"resource", use.resource}};
    if (!use.device.empty()) labels.add("device", use.device);
    if (added.insert(labels.text()).second) fullest.add(labels, use.fraction());
  }
}

// Every owner falls under one name, so that the series of a device add up to its total.
std::string_view job_id_label(const OwnerTotal& total, const std::set<std::string_view>& named) {
  if (total.owner.kind == OwnerKind::kernel) return "kernel";
  if (!total.job) return total.owner.cgroup ? "none" : "unknown";
  return named.contains(*total.job) ? *total.job : std::string_view("other");
}

// The label is not `job`, which Prometheus keeps for the scrape's own name.
void add_job_resources(MetricWriter& metrics, const Accounts& accounts, unsigned max_jobs) {
  MetricFamily& counts =
      metrics.gauge("verbena_job_resources", "device, job_id, kind", "Objects that a job holds.");
  MetricFamily& bytes = metrics.gauge("verbena_job_registered_bytes", "device, job_id",
                                      "The length of a job's memory regions.");
  MetricFamily& folded =
      metrics.gauge("verbena_jobs_folded", "", "Jobs beyond max_jobs, which are summed as job_id other.");
  MetricFamily& pods = metrics.gauge("verbena_job_pod_info", "job_id, namespace, pod",
                                     "The pod that a job_id stands for. Always 1.");
  std::set<std::string_view> named;
  for (const GroupTotal& job : accounts.jobs) {
    if (named.size() == max_jobs) break;
    named.insert(job.name);
    if (job.pod)
      pods.add({{"job_id", job.name}, {"namespace", job.pod->name_space}, {"pod", job.pod->name}}, 1);
  }
  if (std::ranges::any_of(accounts.devices,
                          [](const DeviceAccount& device) { return device.listed.has_value(); })) {
    folded.add({}, accounts.jobs.size() - named.size());
  }
  for (const DeviceAccount& device : accounts.devices) {
    std::map<std::string_view, Tally> jobs;
    for (const OwnerTotal& total : device.owners) jobs[job_id_label(total, named)].add(total.tally);
    for (const auto& [job, tally] : jobs) {
      const Labels labels{{"device", device.name}, {"job_id", job}};
      for (const ResourceKind kind : kResourceKinds) {
        if (!tally.partial[kind]) counts.add(labels.with("kind", to_string(kind)), tally.counts[kind]);
      }
      if (!tally.partial[ResourceKind::mr]) bytes.add(labels, tally.mr_bytes);
    }
  }
}

}  // namespace

void add_resource_metrics(MetricWriter& metrics, const Accounts& accounts, unsigned max_jobs) {
  add_resource_counts(metrics, accounts);
  add_resource_limits(metrics, accounts);
  add_job_resources(metrics, accounts, max_jobs);
}

}  // namespace verbena
