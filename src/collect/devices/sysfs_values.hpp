#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/device.hpp"

// Parsers for the text of single sysfs files. Their errors quote the text; the caller adds the path.
namespace verbena::sysfs {

Result<std::string> parse_text(std::string_view text);
Result<unsigned> parse_number(std::string_view text);  // "12" or "0x4b"
Result<std::uint64_t> parse_counter(std::string_view text);
Result<PortState> parse_state(std::string_view text);             // "4: ACTIVE"
Result<std::string> parse_physical_state(std::string_view text);  // "5: LinkUp" gives link_up
Result<double> parse_rate_gbps(std::string_view text);            // "2.5 Gb/sec (1X SDR)"
Result<std::string> parse_rate_detail(std::string_view text);     // the same gives "1X SDR"
Result<LinkLayer> parse_link_layer(std::string_view text);
Result<std::string> parse_node_type(std::string_view text);  // "1: CA" gives ca
Result<std::string> parse_guid(std::string_view text);
Result<std::string> parse_gid(std::string_view text);
Result<GidType> parse_gid_type(std::string_view text);
Result<double> parse_pci_speed_gts(std::string_view text);  // "16.0 GT/s PCIe"
Result<unsigned> parse_pci_width(std::string_view text);
Result<int> parse_numa_node(std::string_view text);
Result<std::uint64_t> parse_aer_total(std::string_view text);

bool is_pci_address(std::string_view text);
// The value of KEY=value in a uevent file, or empty.
std::string uevent_value(std::string_view uevent, std::string_view key);

}  // namespace verbena::sysfs
