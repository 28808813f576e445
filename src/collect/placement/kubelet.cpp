#include "base/document.hpp"
#include "collect/placement/readers.hpp"

namespace verbena {
namespace {

constexpr std::string_view kKubeletStatePath = "/var/lib/kubelet/cpu_manager_state";

Result<> add_kubelet_cpu_list(const Node& list, CpuSet& cpus) {
  if (list.kind != Node::Kind::string) return list.reject("expected a list of CPUs");
  const auto parsed = CpuSet::parse(list.text);
  if (!parsed) return list.reject(parsed.error().message);
  cpus |= *parsed;
  return {};
}

// A pod's containers may overlap: those that start later reuse the CPUs of its init containers.
Result<PodCpus> parse_kubelet_entry(const Node& entry) {
  if (entry.kind != Node::Kind::object) return entry.reject("expected the CPUs of each container");
  PodCpus pod{.uid = std::string(entry.key)};
  for (const Node& container : entry.items) VERBENA_TRY(add_kubelet_cpu_list(container, pod.cpus));
  return pod;
}

Result<KubeletCpus> parse_kubelet_state(std::string_view bytes) {
  VERBENA_ASSIGN(const Document document, parse_json(bytes));
  const Node* pool = document.find("defaultCpuSet");
  if (pool == nullptr) return document.reject("'defaultCpuSet' is missing");
  KubeletCpus state;
  VERBENA_TRY(add_kubelet_cpu_list(*pool, state.shared_pool));
  const Node* entries = document.find("entries");
  if (entries == nullptr || entries->kind == Node::Kind::null) return state;
  if (entries->kind != Node::Kind::object) return entries->reject("expected an entry for each pod");
  for (const Node& entry : entries->items) {
    VERBENA_ASSIGN(PodCpus pod, parse_kubelet_entry(entry));
    if (!pod.cpus.empty()) state.exclusive.push_back(std::move(pod));
  }
  return state;
}

}  // namespace

Result<KubeletCpus> read_kubelet_cpus(const Root& root) {
  VERBENA_ASSIGN(const std::string bytes, root.read(kKubeletStatePath));
  auto state = parse_kubelet_state(bytes);
  return state ? state : fail(Cause::malformed, state.error().within(kKubeletStatePath).message);
}

}  // namespace verbena
