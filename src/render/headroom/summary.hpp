#pragma once

#include <optional>
#include <string>

#include "headroom/report.hpp"

namespace verbena {

class JsonWriter;

// "54 CPUs (node 0: 9, node 1: 45), 2560 Gb/s", or "unknown: WHY". Nothing where the node lends nothing, or
// the source shows no NUMA nodes. Not yet printable.
std::optional<std::string> headroom_summary(const HeadroomReport& report);

// Adds the member "headroom" to the open object: {"cpus": 54, "gbps": 2560, "usage": "measured",
// "nodes": [{"id": 0, "cpus": 9}], "error": null}.
void write_headroom_summary(JsonWriter& json, const HeadroomReport& report);

}  // namespace verbena
