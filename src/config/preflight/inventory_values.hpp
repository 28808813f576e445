#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/inventory.hpp"

namespace verbena {

// The inventory's leaves as people write them, brought to one form; nothing if the text is no such value.

std::optional<double> parse_rate_gbps(std::string_view text);  // 25, "25 Gb/sec (1X EDR)", "25GbE"
std::optional<FabricKind> parse_fabric_kind(std::string_view text);
std::optional<std::string> canonical_mac(std::string_view text);  // of 6 bytes, or IPoIB's 20
std::optional<std::string> canonical_guid(std::string_view text);
// The GUID in the lower half of a GID of 16 bytes. It is empty where that is zero, as on iWARP.
std::optional<std::string> guid_of_gid(std::string_view text);
std::optional<std::string> canonical_pci_slot(std::string_view text);
// Drops a prefix length. Empty for a list of addresses, which does not say which is meant.
std::optional<std::string> canonical_address(std::string_view text);

}  // namespace verbena
