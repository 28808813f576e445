#pragma once

#include <optional>
#include <string>

#include "base/json_writer.hpp"
#include "model/namespaces.hpp"

namespace verbena {

// The member "network_namespace" of an open object; null for a device of the reader's own.
void write_other_namespace(JsonWriter& json, const std::optional<OtherNamespace>& place);
// Likewise "unseen_devices"; null where none were looked for.
void write_unseen_devices(JsonWriter& json, const Reading<UnseenDevices>& unseen);
// A printable line, or nothing.
std::string unseen_devices_line(const Reading<UnseenDevices>& unseen);

}  // namespace verbena
