#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "model/resource_set.hpp"

namespace verbena {

// In one snapshot. A row can be one byte, so the file's size alone would not bound the memory.
inline constexpr std::size_t kMostStoredObjects = 16'000'000;

// Objects without their endpoints, as one text, since a million JSON objects would pass the snapshot's
// limits. Each row is "ID,OWNER,PARENT,SIZE;" with an empty field for none. A bare ";" is the next id with
// the other fields of the row before.
std::string encode_object_rows(const std::vector<ResourceObject>& objects);
// Ids must ascend, and owners be below `owners`.
Result<std::vector<ResourceObject>> decode_object_rows(std::string_view rows, std::size_t owners);

}  // namespace verbena
