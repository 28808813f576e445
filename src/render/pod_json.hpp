#pragma once

#include <optional>

#include "base/json_writer.hpp"
#include "model/job.hpp"

namespace verbena {

// The member "pod" of an open object: {"namespace": "ml", "name": "trainer-0"}, or null.
inline JsonWriter& write_pod(JsonWriter& json, const std::optional<PodName>& pod,
                             std::string_view key = "pod") {
  if (!pod) return json.field(key, nullptr);
  return json.begin_object(key).field("namespace", pod->name_space).field("name", pod->name).end();
}

// Likewise "pods", an object with such a value for each "pod:UID".
inline JsonWriter& write_pods(JsonWriter& json, const PodsByJob& pods) {
  json.begin_object("pods");
  for (const auto& [job, pod] : pods) write_pod(json, pod, job);
  return json.end();
}

}  // namespace verbena
