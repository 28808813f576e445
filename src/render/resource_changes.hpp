#pragma once

#include <string>

#include "derive/resources/changes.hpp"
#include "render/table.hpp"

namespace verbena {

// The sections "Resources" and "Left behind", each after a blank line; empty when nothing changed. The
// caller shows ResourceChanges::problems with its own.
std::string render_resource_changes(const ResourceChanges& changes, const Style& style);
// The "resources" member of an open object: a list of the devices that changed.
void write_resource_changes(JsonWriter& json, const ResourceChanges& changes);

}  // namespace verbena
