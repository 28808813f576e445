#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "base/document.hpp"
#include "headroom/settings.hpp"

namespace verbena {

// [headroom.kubernetes]. An empty text means that it is not set.
struct KubernetesConfig {
  bool enabled = false;
  std::string server;
  std::string ca_file;
  std::string token_file;
  std::string node;
  std::string prefix = "headroom.verbena";  // of the resources and the annotation
  Duration expires_after = std::chrono::minutes(10);
  bool operator==(const KubernetesConfig&) const = default;
};

struct HeadroomConfig {
  HeadroomSettings settings;
  // For the agent.
  bool enabled = true;
  std::optional<Duration> interval;  // between readings; the default follows the agent's
  Duration smoothing_period = std::chrono::seconds(30);
  KubernetesConfig kubernetes;
  bool operator==(const HeadroomConfig&) const = default;
};

// Relative paths start at `folder`.
Result<> read_headroom_config(const Node& table, const std::string& folder, HeadroomConfig& config);

// "/batch.slice", from that, "batch.slice/" or "/sys/fs/cgroup/batch.slice".
Result<std::string> parse_cgroup_path(std::string_view text);

// What Kubernetes takes as the name of a Node, and as the prefix of a resource.
bool is_dns_subdomain(std::string_view name);

}  // namespace verbena
