#include "store/object_rows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace verbena {
namespace {

bool object_follows(const ResourceObject& before, const ResourceObject& object) {
  return object.id == before.id + 1 && object.owner == before.owner && object.parent == before.parent &&
         object.size == before.size;
}

std::optional<ResourceObject> parse_object_row(std::string_view row) {
  if (std::ranges::count(row, ',') != 3) return std::nullopt;
  const std::array fields{take_until(row, ','), take_until(row, ','), take_until(row, ','), row};
  const auto narrow = [](std::string_view text) -> std::optional<std::uint32_t> {
    const auto number = parse_uint(text);
    if (!number || *number > UINT32_MAX) return std::nullopt;
    return static_cast<std::uint32_t>(*number);
  };
  const auto id = narrow(fields[0]);
  const auto owner = narrow(fields[1]);
  const auto parent = narrow(fields[2]);
  const auto size = parse_uint(fields[3]);
  if (!id || !owner || (!parent && !fields[2].empty()) || (!size && !fields[3].empty())) return std::nullopt;
  return ResourceObject{*id, *owner, parent, size};
}

}  // namespace

std::string encode_object_rows(const std::vector<ResourceObject>& objects) {
  const auto text = [](const auto& number) { return number ? std::to_string(*number) : ""; };
  std::string rows;
  const ResourceObject* before = nullptr;
  for (const ResourceObject& object : objects) {
    if (before == nullptr || !object_follows(*before, object)) {
      rows += fmt::format("{},{},{},{}", object.id, object.owner, text(object.parent), text(object.size));
    }
    rows += ';';
    before = &object;
  }
  return rows;
}

Result<std::vector<ResourceObject>> decode_object_rows(std::string_view rows, std::size_t owners) {
  std::vector<ResourceObject> objects;
  objects.reserve(static_cast<std::size_t>(std::ranges::count(rows, ';')));
  while (!rows.empty()) {
    const std::string_view row = rows.substr(0, rows.find(';'));
    const bool repeats = row.empty() && !objects.empty();
    auto object = repeats ? objects.back() : parse_object_row(row);
    if (object && repeats) ++object->id;
    if (!object || row.size() == rows.size() || object->owner >= owners ||
        (!objects.empty() && object->id <= objects.back().id)) {
      return invalid(fmt::format("object {} is not valid: {}", objects.size() + 1, quoted_text(row)));
    }
    objects.push_back(std::move(*object));
    rows.remove_prefix(row.size() + 1);
  }
  return objects;
}

}  // namespace verbena
