#include "collect/npu/host_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace verbena::npu {
namespace {

constexpr std::string_view kHccnConf = "/etc/hccn.conf";
constexpr std::size_t kFirstExtendedCapability = 0x100;
constexpr std::size_t kConfigSpaceBytes = 4096;
constexpr std::uint32_t kSerialCapability = 3;

// Configuration space is little-endian on every machine.
std::uint32_t config_word(std::string_view bytes, std::size_t offset) {
  std::uint32_t word = 0;
  for (std::size_t i = 4; i-- > 0;) word = word << 8U | static_cast<unsigned char>(bytes[offset + i]);
  return word;
}

std::string format_pcie_serial(std::string_view bytes) {
  std::vector<std::string> parts;
  for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte) {
    parts.push_back(fmt::format("{:02x}", static_cast<unsigned char>(*byte)));
  }
  return join(parts, "-");
}

// People edit the file by hand, and a comment or quotes must not look like another address.
std::string_view bare_conf_value(std::string_view value) {
  value = trim(value.substr(0, value.find_first_of("#;")));
  const bool quoted =
      value.size() >= 2 && value.front() == value.back() && (value[0] == '"' || value[0] == '\'');
  return quoted ? value.substr(1, value.size() - 2) : value;
}

}  // namespace

Reading<std::string> hccn_conf_value(std::string_view text, std::string_view key, unsigned physical_id) {
  const std::string wanted = fmt::format("{}_{}", key, physical_id);
  for (const std::string_view line : split_lines(text)) {
    const auto equals = line.find('=');
    if (equals != std::string_view::npos && trim(line.substr(0, equals)) == wanted) {
      return printable(bare_conf_value(line.substr(equals + 1, 256)));
    }
  }
  return Error{Cause::unsupported, fmt::format("{} has no {}", kHccnConf, wanted)};
}

Reading<std::string> read_hccn_conf(const Root& root) {
  VERBENA_ASSIGN(const std::string bytes, root.read(kHccnConf, kMiB));
  auto text = decode_text_file(bytes);
  if (!text) return Error{Cause::malformed, text.error().within(kHccnConf).message};
  return text;
}

Reading<std::string> pcie_serial_in(std::string_view config_space) {
  if (config_space.size() <= kFirstExtendedCapability) {
    return Error{Cause::unsupported, "only root can read the PCIe serial number"};
  }
  std::size_t offset = kFirstExtendedCapability;
  // Counted, because a sick device's list may loop.
  for (std::size_t step = 0; step < kConfigSpaceBytes / 8; ++step) {
    if (offset < kFirstExtendedCapability || offset + 12 > config_space.size()) break;
    const std::uint32_t header = config_word(config_space, offset);
    if ((header & 0xFFFFU) == kSerialCapability)
      return format_pcie_serial(config_space.substr(offset + 4, 8));
    offset = header >> 20U & 0xFFCU;
  }
  return Error{Cause::unsupported, "the chip has no PCIe serial number"};
}

Reading<std::string> read_pcie_serial(const Root& root, const std::string& pci_address) {
  VERBENA_ASSIGN(const std::string bytes,
                 root.read(fmt::format("/sys/bus/pci/devices/{}/config", pci_address), kConfigSpaceBytes));
  return pcie_serial_in(bytes);
}

Reading<std::string> read_traffic_class(const Root& root, const std::vector<unsigned>& pids) {
  constexpr std::string_view kVariable = "HCCL_RDMA_TC=";
  std::set<std::uint64_t> classes;
  for (const unsigned pid : pids) {
    const std::string environment = root.read(fmt::format("/proc/{}/environ", pid)).value_or("");
    for (const std::string_view entry : split(environment, '\0')) {
      const auto value =
          entry.starts_with(kVariable) ? parse_uint(entry.substr(kVariable.size())) : std::nullopt;
      if (value && *value <= 255) classes.insert(*value);
    }
  }
  if (classes.size() == 1) return std::to_string(*classes.begin());
  return Error{Cause::unsupported, classes.empty() ? "no readable process on this chip sets HCCL_RDMA_TC"
                                                   : "the processes on this chip differ in HCCL_RDMA_TC"};
}

bool has_training_chip(const Root& root) {
  const auto entries = root.list("/sys/bus/pci/drivers/devdrv_device_driver");
  return entries && std::ranges::any_of(*entries, [&](const std::string& entry) {
           const auto id = root.read_uint(fmt::format("/sys/bus/pci/devices/{}/device", entry), 16);
           return id && *id >= 0xD801 && *id <= 0xD803;
         });
}

std::vector<std::string> list_device_nodes(const Root& root) {
  auto names = root.list("/dev").value_or(std::vector<std::string>());
  std::erase_if(names, [](const std::string& name) { return !name.starts_with("davinci"); });
  return names;
}

}  // namespace verbena::npu
