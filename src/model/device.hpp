#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/reading.hpp"
#include "base/shared_list.hpp"
#include "base/time.hpp"
#include "model/cable.hpp"
#include "model/counter_table.hpp"
#include "model/namespaces.hpp"

namespace verbena {

enum class PortState : std::uint8_t { down, init, armed, active };
enum class LinkLayer : std::uint8_t { infiniband, ethernet, unspecified };
// v1 is InfiniBand's own, which on Ethernet means RoCE v1.
enum class GidType : std::uint8_t { v1, roce_v2 };

std::string_view to_string(PortState state);
std::string_view to_string(LinkLayer layer);
std::string_view to_string(GidType type);

struct Counter {
  CounterName name;
  Reading<std::uint64_t> value;
  bool operator==(const Counter&) const = default;
};

struct CounterSample {
  MonoTime time;
  SharedList<Counter> counters;  // sorted by name; shared, since each snapshot would copy hundreds
  // Sources that could not even be listed, so that their counters are missing above.
  std::vector<Error> failures;

  const Counter* find(std::string_view name) const;
};

// A fact that only some devices have, shown by `status --verbose` and kept in snapshots.
struct Attribute {
  std::string name;
  Reading<std::string> value;
};

// A gauge that only some ports have, such as optical power. Its metric is verbena_port_NAME, so the name ends
// in its unit.
struct Measurement {
  std::string name;
  std::string help;
  std::optional<unsigned> lane;
  Reading<double> value;
};

// An entry of the GID table that is in use. Holes are left out.
struct Gid {
  unsigned index = 0;
  std::string gid;  // as sysfs writes it: eight groups of four digits
  Reading<GidType> type;
  Reading<std::string> netdev;

  // The IP address that it stands for on RoCE: "198.51.100.1", "fe80::1".
  std::string address() const;
  bool is_ipv4() const;
  bool is_link_local() const;  // fe80::/64, which every port has with no set-up
};

struct Pkey {
  unsigned index = 0;
  unsigned key = 0;  // bit 15 marks a full member
};

struct IpAddress {
  std::string address;
  std::optional<unsigned> prefix_length;  // unknown when the address comes from a GID

  bool is_ipv6() const { return address.find(':') != std::string::npos; }
  bool is_link_local() const { return address.starts_with("fe80:") || address.starts_with("169.254."); }
};

struct Netdev {
  std::string name;
  Reading<bool> up;  // administratively
  Reading<bool> carrier;
  Reading<std::string> mac;
  Reading<unsigned> mtu;
  Reading<double> speed_gbps;
  Reading<unsigned> vlan_id;
  Reading<std::vector<IpAddress>> addresses;
  Reading<std::string> physical_port;      // the card's own name for it: p0
  std::optional<std::string> down_reason;  // the driver's, in ethtool's words
};

struct BondMember {
  Netdev netdev;
  Reading<bool> active;  // it carries traffic: its link is up and it is no backup
};

struct Bond {
  Netdev netdev;
  Reading<std::string> mode;
  std::vector<BondMember> members;
};

struct Port {
  unsigned number = 1;

  // Read with the counters.
  Reading<PortState> state;
  Reading<std::string> physical_state;  // link_up, polling, disabled, ...
  Reading<double> rate_gbps;
  Reading<std::string> rate_detail;  // "4X NDR"
  CounterSample counters;
  std::optional<CounterSample> earlier;  // the sample before, from which rates come

  // Read with the configuration.
  Reading<LinkLayer> link_layer;
  Reading<std::string> guid;
  Reading<unsigned> lid;
  Reading<unsigned> lmc;
  Reading<unsigned> sm_lid;
  Reading<unsigned> sm_sl;
  Reading<unsigned> capability_mask;
  Reading<unsigned> active_mtu;  // bytes
  Reading<unsigned> max_mtu;
  Reading<std::vector<Gid>> gids;
  bool lacks_gid_table = false;  // an Ethernet port that cannot do RoCE
  Reading<std::vector<Pkey>> pkeys;
  Reading<Netdev> netdev;
  std::vector<Netdev> vlans;  // on the netdev or its bond
  std::optional<Bond> bond;
  std::vector<Attribute> attributes;
  std::vector<Measurement> measurements;
};

struct PciLink {
  std::string address;  // 0000:3b:00.0
  Reading<double> speed_gts;
  Reading<unsigned> width;
  Reading<double> max_speed_gts;
  Reading<unsigned> max_width;
};

struct PciFunction {
  PciLink link;
  std::vector<PciLink> bridges;  // nearest first
  Reading<std::string> vendor_id;
  Reading<std::string> device_id;
  Reading<int> numa_node;                        // unsupported where the kernel says -1
  std::optional<std::string> physical_function;  // the PCI address of a VF's or subfunction's parent
};

// What verbs reports. Each is an upper bound: creation can fail below it.
struct DeviceLimits {
  std::uint64_t max_pd = 0;
  std::uint64_t max_cq = 0;
  std::uint64_t max_qp = 0;
  std::uint64_t max_mr = 0;
  std::uint64_t max_srq = 0;
  std::uint64_t max_mr_size = 0;
};

struct Device {
  std::string name;
  // Outlives a rename, and is unique in a snapshot: "pci:ADDRESS", else "guid:GUID", else "name:NAME".
  std::string key;
  // False for a device that the kernel's RDMA stack does not know (an NPU): verbs cannot open it.
  bool in_kernel = true;
  Reading<std::string> driver;  // mlx5_core, bnxt_en, rxe, ascend
  Reading<std::string> firmware;
  Reading<std::string> node_type;  // ca, rnic, switch, ...
  Reading<std::string> node_guid;  // 0a7f:bc12:45ef:d23b
  Reading<std::string> system_image_guid;
  Reading<std::string> description;
  Reading<std::string> model;  // hca_type
  Reading<std::string> board_id;
  Reading<std::string> hardware_revision;
  Reading<std::string> serial;
  Reading<std::string> verbs_node;  // uverbs0
  Reading<PciFunction> pci;
  Reading<DeviceLimits> limits;
  std::vector<Attribute> attributes;
  std::vector<Port> ports;
  // The device hung or vanished while it was read. What was read before that is kept.
  std::optional<Error> failure;
  std::optional<OtherNamespace> moved_to;  // where it was read, if not in the reader's network namespace
  // These are read seldom, and shared between snapshots. Null when not read, as on a virtual function.
  std::shared_ptr<const std::vector<Cable>> cables;
  std::shared_ptr<const AdapterLabel> label;

  const Port* find_port(unsigned number) const;
  bool is_virtual_function() const { return pci && pci->physical_function; }
};

const Attribute* find_attribute(const std::vector<Attribute>& attributes, std::string_view name);
// Not read, where there is none.
Reading<std::string> attribute_value(const std::vector<Attribute>& attributes, std::string_view name);
// The netdevs whose cables carry an Ethernet port's traffic: its own, or the members of the bond that it is.
std::vector<const Netdev*> cabled_netdevs(const Port& port);
bool stands_on_bond(const Port& port);
// The name under which a port keeps a counter of one member of its bond: "ethtool/member.eth0.rx_bits_phy".
std::string member_counter(std::string_view member, std::string_view counter);
// "mlx5_0/1"
std::string port_name(const std::string& device, unsigned port);
std::string port_name(const Device& device, const Port& port);

}  // namespace verbena
