#include "store/sections.hpp"

namespace verbena {

void encode_resources(JsonWriter& /*json*/, const Snapshot& /*snapshot*/) {}
Result<> decode_resources(const Node& /*document*/, Snapshot& /*snapshot*/) { return {}; }

}  // namespace verbena
