#pragma once

#include "base/document.hpp"
#include "base/json_writer.hpp"
#include "model/snapshot.hpp"

namespace verbena {

// Each optional section of a snapshot has a codec in a file of its own. encode_* adds its member, if it was
// read, to the open top-level object; decode_* looks for that member in `document`.
void encode_resources(JsonWriter& json, const Snapshot& snapshot);
Result<> decode_resources(const Node& document, Snapshot& snapshot);
void encode_rds(JsonWriter& json, const Snapshot& snapshot);
Result<> decode_rds(const Node& document, Snapshot& snapshot);
void encode_caller(JsonWriter& json, const Snapshot& snapshot);
Result<> decode_caller(const Node& document, Snapshot& snapshot);
void encode_placement(JsonWriter& json, const Snapshot& snapshot);
Result<> decode_placement(const Node& document, Snapshot& snapshot);

void encode_pci(JsonWriter& json, const Snapshot& snapshot);
Result<> decode_pci(const Node& document, Snapshot& snapshot);

}  // namespace verbena
