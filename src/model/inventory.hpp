#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/enum_names.hpp"

namespace verbena {

// What a host should have, as RDMA test labs describe it. Empty text means that the file does not say.

enum class FabricKind : std::uint8_t { infiniband, opa, roce, iw };
inline constexpr EnumNames<FabricKind, 4> kFabricKinds{{"infiniband", "opa", "roce", "iw"}};
inline std::string_view to_string(FabricKind kind) { return kFabricKinds.name(kind); }

struct InventoryNetwork {
  std::string name;     // "net": roce.43
  std::string netdev;   // "device_id"
  std::string address;  // "ip", in canonical form
  bool operator==(const InventoryNetwork&) const = default;
};

// An entry of "devices". Every port that is listed must be active.
struct InventoryPort {
  std::string device;  // "hca_id"
  unsigned number = 1;
  std::optional<FabricKind> transport;
  std::optional<double> rate_gbps;  // the least that passes
  std::optional<unsigned> mtu;      // the least active RDMA MTU that passes
  std::string mac;                  // in lower case, with colons
  std::string guid;                 // 0a7f:bc12:45ef:d23b
  std::vector<InventoryNetwork> networks;
  bool operator==(const InventoryPort&) const = default;
};

struct InventoryAdapter {
  std::string name;
  std::string short_name;
  std::string pci_slot;  // with its domain: 0000:44:00.0
  std::string driver;    // a family, in lower case
  std::string firmware;  // a glob
  std::vector<InventoryPort> ports;
  bool operator==(const InventoryAdapter&) const = default;
};

struct Inventory {
  std::string hostname;
  std::string architecture;
  std::string vendor;
  std::string model;
  std::vector<InventoryAdapter> adapters;
  bool operator==(const Inventory&) const = default;

  const InventoryPort* find_port(std::string_view device, unsigned number) const;
  // The first that lists a port of the device.
  const InventoryAdapter* find_adapter(std::string_view device) const;
};

}  // namespace verbena
