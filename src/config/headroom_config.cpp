#include "config/headroom_config.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "config/bounded.hpp"
#include "config/paths.hpp"
#include "http/addresses.hpp"

namespace verbena {
namespace {

// Reads a text, and refuses it on its own line if `check` does.
template <class Check>
void read_headroom_text(Fields& fields, std::string_view name, std::string& out, const Check& check) {
  const Node* node = fields.take(name);
  if (node == nullptr || !fields.check(convert(*node, out))) return;
  if (const Result<> checked = check(out); !checked) fields.check(node->reject(checked.error().message));
}

Result<> check_api_server(std::string& url) {
  while (url.ends_with('/')) url.pop_back();
  if (!to_lower(url).starts_with("https://"))
    return invalid("must start with https://, since a token is sent to it");
  return check_http_url(url);
}

Result<> check_kubernetes_name(const std::string& name) {
  if (is_dns_subdomain(name)) return {};
  return invalid(quoted_text(name) + " is not a Kubernetes name: lower-case letters, digits, '-' and '.'");
}

Result<> check_resource_prefix(const std::string& prefix) {
  if (prefix.ends_with("kubernetes.io") || prefix.starts_with("requests.")) {
    return invalid(quoted_text(prefix) + " is reserved by Kubernetes");
  }
  return check_kubernetes_name(prefix);
}

Result<> read_kubernetes_table(const Node& table, const std::string& folder, KubernetesConfig& config) {
  Fields fields(table);
  fields.read("enabled", config.enabled);
  read_headroom_text(fields, "server", config.server, check_api_server);
  read_path(fields, "ca_file", folder, config.ca_file);
  read_path(fields, "token_file", folder, config.token_file);
  read_headroom_text(fields, "node", config.node, check_kubernetes_name);
  read_headroom_text(fields, "prefix", config.prefix, check_resource_prefix);
  read_bounded(fields, "expires_after", config.expires_after, std::chrono::seconds(1), std::chrono::hours(1));
  // The pod's own token is for the pod's own cluster, and goes to no other server unasked.
  if (!config.server.empty() && config.token_file.empty()) fields.missing("token_file");
  return fields.finish();
}

Result<> normalise_cgroup_path(std::string& path) {
  VERBENA_ASSIGN(path, parse_cgroup_path(path));
  return {};
}

Result<> read_workload_rule(const Node& table, WorkloadRule& rule) {
  Fields fields(table);
  read_headroom_text(fields, "match", rule.match, [](std::string& match) {
    match = std::string(trim(match));
    return match.starts_with('/') ? normalise_cgroup_path(match) : Result<>();
  });
  if (rule.match.empty()) fields.missing("match");
  rule.workload_class = read_workload_class(fields);
  rule.request = read_figure(fields, "request");
  rule.score = read_figure(fields, "score", 100);
  fields.read("lendable", rule.lendable);
  return fields.finish();
}

void read_headroom_settings(Fields& fields, HeadroomSettings& settings) {
  std::string model;
  read_headroom_text(fields, "model", model, [&settings](const std::string& name) -> Result<> {
    settings.model = to_lower(trim(name)) == "katalyst" ? CpuModel::katalyst : CpuModel::verbena;
    if (to_lower(trim(name)) == to_string(settings.model)) return {};
    return invalid(quoted_text(name) + " is not verbena or katalyst");
  });
  read_cpu_policy(fields, settings.policy);
  read_bounded(fields, "busy_share", settings.busy_share, 0.01, 1);
  read_bounded(fields, "rdma_target", settings.rdma_target, 0, 1);
  read_headroom_text(fields, "cgroup", settings.cgroup, normalise_cgroup_path);
  for (const Node& item : fields.list("workload"))
    fields.check(read_workload_rule(item, settings.rules.emplace_back()));
}

}  // namespace

Result<std::string> parse_cgroup_path(std::string_view text) {
  constexpr std::string_view kMount = "/sys/fs/cgroup/";
  const std::string whole = std::string(trim(text)) + "/";
  if (whole == "/") return invalid("name a cgroup, such as /batch.slice");
  std::string path;
  for (const std::string_view part :
       split(std::string_view(whole).substr(whole.starts_with(kMount) ? kMount.size() : 0), '/')) {
    if (part == "." || part == "..")
      return invalid(quoted_text(text) + " must be a cgroup's path from the top");
    if (!part.empty()) path += "/" + std::string(part);
  }
  return path.empty() ? "/" : path;
}

bool is_dns_subdomain(std::string_view name) {
  return name.size() <= 253 && std::ranges::all_of(split(name, '.'), [](std::string_view label) {
           return !label.empty() && label.front() != '-' && label.back() != '-' &&
                  label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string_view::npos;
         });
}

Result<> read_headroom_config(const Node& table, const std::string& folder, HeadroomConfig& config) {
  Fields fields(table);
  read_headroom_settings(fields, config.settings);
  fields.read("enabled", config.enabled);
  // /proc/stat counts in hundredths of a second.
  read_bounded(fields, "interval", config.interval, std::chrono::milliseconds(100), std::chrono::minutes(10));
  read_bounded(fields, "smoothing_period", config.smoothing_period, std::chrono::milliseconds(100),
               std::chrono::hours(1));
  if (const Node* kubernetes = fields.take("kubernetes")) {
    fields.check(read_kubernetes_table(*kubernetes, folder, config.kubernetes));
    if (config.kubernetes.enabled && !config.enabled) {
      fields.check(kubernetes->reject("cannot be enabled while [headroom] is not"));
    }
  }
  return fields.finish();
}

}  // namespace verbena
