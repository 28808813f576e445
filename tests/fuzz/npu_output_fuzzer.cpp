// Feeds any bytes to every parser of the Ascend tools' output and of the host's files about the chips.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "base/text.hpp"
#include "collect/npu/hccn_output.hpp"
#include "collect/npu/host_files.hpp"
#include "collect/npu/smi_output.hpp"
#include "derive/counters.hpp"

namespace verbena::npu {
namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

template <class T>
void require_value_or_reason(const Reading<T>& reading) {
  if (reading) return;
  const std::string& reason = reading.error().message;
  require(!reason.empty() && reason.size() < 8192 && printable(reason) == reason);
}

void fuzz_hccn(const Reply& reply) {
  ChipReadings readings;
  for (const Query& query : hccn_queries()) query.read(reply, readings);
  const Port& port = readings.port;
  require_value_or_reason(port.state);
  require_value_or_reason(port.rate_gbps);
  require_value_or_reason(port.netdev->addresses);
  require_value_or_reason(port.netdev->mac);
  require_value_or_reason(port.netdev->mtu);
  require_value_or_reason(readings.active.qp);
  for (const Counter& counter : port.counters.counters) require_value_or_reason(counter.value);
  for (const Measurement& measurement : port.measurements) require_value_or_reason(measurement.value);
  for (const Attribute& attribute : port.attributes) require_value_or_reason(attribute.value);
  const auto& counters = port.counters.counters;
  require(std::ranges::adjacent_find(counters, std::greater_equal<>(), &Counter::name) == counters.end());
  require(!PortCounters(port).get("transmit_bytes").per_second);
}

void fuzz_smi(const Reply& reply) {
  Listing listing = parse_chip_map(reply);
  listing.merge(parse_chip_table(reply));
  listing.merge(parse_card_list(reply));
  for (const ListedChip& chip : listing.chips) {
    require(listing.port_id(chip).value_or(0) < 64);
    require(!chip.pci_address || chip.pci_address->find('/') == std::string::npos);
  }
  listing.unidentified();
  require_value_or_reason(parse_board(reply).firmware);
}

// A NUL, if there is one, parts stdout from stderr, and then the length chooses the exit status.
void fuzz_all(const std::string& bytes) {
  const auto parting = bytes.rfind('\0');
  SubprocessOutput output{.exit_status = 0, .out = bytes.substr(0, parting)};
  if (parting != std::string::npos) {
    output.err = bytes.substr(parting + 1);
    output.exit_status = static_cast<int>(bytes.size() % 2);
  }
  const Reply reply("tool", std::move(output));
  fuzz_hccn(reply);
  fuzz_smi(reply);
  hccn_conf_value(bytes, "address", 1);
  pcie_serial_in(std::string(256, '\0') + bytes);
}

}  // namespace
}  // namespace verbena::npu

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  verbena::npu::fuzz_all({reinterpret_cast<const char*>(data), size});
  return 0;
}
