#pragma once

#include <optional>
#include <string>

#include "model/schema.hpp"

namespace verbena {

// What Kubernetes calls a pod. Any text may be in it.
struct PodName {
  std::string name_space;
  std::string name;

  // "ml/trainer-0"
  std::string text() const { return name_space + "/" + name; }
  bool operator==(const PodName&) const = default;
};

template <>
struct Schema<PodName> {
  static void fields(auto& x, auto& field) {
    field("namespace", x.name_space);
    field("name", x.name);
  }
};

// A job as people see it: "pod:ml/trainer-0" for a pod whose name is known, and otherwise `job`.
inline std::string job_label(const std::string& job, const std::optional<PodName>& pod) {
  return pod ? "pod:" + pod->text() : job;
}

}  // namespace verbena
