#include "store/sections.hpp"

namespace verbena {

void encode_rds(JsonWriter& /*json*/, const Snapshot& /*snapshot*/) {}
Result<> decode_rds(const Node& /*document*/, Snapshot& /*snapshot*/) { return {}; }

}  // namespace verbena
