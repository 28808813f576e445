#include "store/sections.hpp"

namespace verbena {

void encode_placement(JsonWriter& /*json*/, const Snapshot& /*snapshot*/) {}
Result<> decode_placement(const Node& /*document*/, Snapshot& /*snapshot*/) { return {}; }

}  // namespace verbena
