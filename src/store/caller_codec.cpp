#include "store/sections.hpp"

namespace verbena {

void encode_caller(JsonWriter& /*json*/, const Snapshot& /*snapshot*/) {}
Result<> decode_caller(const Node& /*document*/, Snapshot& /*snapshot*/) { return {}; }

}  // namespace verbena
