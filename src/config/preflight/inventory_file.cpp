#include "config/preflight/inventory_file.hpp"

#include <fmt/core.h>

#include <array>
#include <set>

#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "config/preflight/inventory_values.hpp"
#include "model/device.hpp"
#include "os/files.hpp"

namespace verbena {
namespace {

// Reads a leaf through `parse`. Blank text counts as absent, since templates leave it so.
template <class T, class Parse>
void read_leaf(Fields& fields, std::string_view key, T& out, const Parse& parse, std::string_view wanted) {
  const Node* node = fields.take(key);
  std::string text;
  if (node == nullptr || !fields.check(convert(*node, text)) || trim(text).empty()) return;
  if (const auto value = parse(trim(text))) {
    out = *value;
  } else {
    fields.check(node->reject(fmt::format("expected {}, found {}", wanted, quoted_text(text))));
  }
}

void read_name(Fields& fields, std::string_view key, std::string& out) {
  const auto without_nul = [](std::string_view text) {
    return text.find('\0') == std::string_view::npos ? std::optional(std::string(text)) : std::nullopt;
  };
  read_leaf(fields, key, out, without_nul, "text");
}

std::optional<unsigned> whole_number(std::string_view text) {
  unsigned number = 0;
  if (!convert(Document::of_text(text), number)) return {};
  return number;
}

std::optional<unsigned> parse_rdma_mtu(std::string_view text) {
  const unsigned mtu = whole_number(text).value_or(0);
  // Omni-Path has 8192 and 10240.
  const bool valid = (mtu >= 256 && mtu <= 8192 && (mtu & (mtu - 1)) == 0) || mtu == 10240;
  return valid ? std::optional(mtu) : std::nullopt;
}

// A port that was down when the file was written may have a rate of 0, which asks for nothing.
std::optional<std::optional<double>> parse_least_rate(std::string_view text) {
  const auto rate = parse_rate_gbps(text);
  if (!rate && text != "0") return std::nullopt;
  return std::make_optional(rate);
}

// The items of a list that must have some.
const NodeItems& required_list(Fields& fields, const Node& object, std::string_view key) {
  const NodeItems& items = fields.list(key);
  if (items.empty()) fields.check(object.reject(fmt::format("'{}' is missing or empty", key)));
  return items;
}

Result<> read_network(const Node& node, InventoryNetwork& network) {
  Fields fields(node);
  read_name(fields, "net", network.name);
  read_name(fields, "device_id", network.netdev);
  read_leaf(fields, "ip", network.address, canonical_address, "an IP address");
  return fields.finish();
}

// The labs' generator gives the port's first GID as "port_guid", and on InfiniBand as "mac" too.
void read_port_identity(Fields& fields, const Node& node, InventoryPort& port) {
  std::array<std::string, 3> guids;
  const auto mac_or_gid = [&guids](std::string_view text) -> std::optional<std::string> {
    const auto guid = guid_of_gid(text);
    if (!guid) return canonical_mac(text);
    guids[0] = *guid;
    return "";
  };
  const auto guid_or_gid = [](std::string_view text) {
    const auto guid = guid_of_gid(text);
    return guid ? guid : canonical_guid(text);
  };
  read_leaf(fields, "mac", port.mac, mac_or_gid, "a MAC address");
  read_leaf(fields, "guid", guids[1], guid_or_gid, "a GUID of 16 hex digits");
  read_leaf(fields, "port_guid", guids[2], guid_or_gid, "a GID of 32 hex digits or a GUID of 16");
  for (const std::string& guid : guids) {
    if (port.guid.empty()) port.guid = guid;
    if (guid.empty() || guid == port.guid) continue;
    fields.check(node.reject(fmt::format("the port is given two GUIDs, {} and {}", port.guid, guid)));
  }
}

Result<> read_inventory_port(const Node& node, InventoryPort& port) {
  Fields fields(node);
  read_name(fields, "hca_id", port.device);
  if (port.device.empty()) fields.missing("hca_id");
  read_leaf(fields, "port", port.number, whole_number, "a port number");
  read_leaf(fields, "transport", port.transport, parse_fabric_kind, "infiniband, opa, roce or iw");
  read_leaf(fields, "hca_rate", port.rate_gbps, parse_least_rate, "a rate such as 25 or \"25 Gb/sec\"");
  read_leaf(fields, "mtu", port.mtu, parse_rdma_mtu, "an RDMA MTU (256, 512, 1024, 2048 or 4096)");
  read_port_identity(fields, node, port);
  for (const Node& item : fields.list("networks")) {
    if (!fields.check(read_network(item, port.networks.emplace_back()))) break;
  }
  std::erase(port.networks, InventoryNetwork());  // a template's spare entries
  return fields.finish();
}

Result<> read_adapter(const Node& node, InventoryAdapter& adapter, std::set<std::string>& seen) {
  Fields fields(node);
  read_name(fields, "name", adapter.name);
  read_name(fields, "name_short", adapter.short_name);
  read_leaf(fields, "pci_slot", adapter.pci_slot, canonical_pci_slot, "a PCI address such as 44:00.0");
  read_name(fields, "driver", adapter.driver);
  adapter.driver = to_lower(adapter.driver);
  read_name(fields, "firmware", adapter.firmware);
  for (const Node& item : required_list(fields, node, "devices")) {
    InventoryPort& port = adapter.ports.emplace_back();
    if (!fields.check(read_inventory_port(item, port))) break;
    const std::string name = port_name(port.device, port.number);
    if (!seen.insert(name).second) fields.check(item.reject(quoted_text(name) + " is listed twice"));
  }
  return fields.finish();
}

void write_leaf(JsonWriter& json, std::string_view key, const std::string& text) {
  if (!text.empty()) json.field(key, text);
}

void write_inventory_port(JsonWriter& json, const InventoryPort& port) {
  json.begin_object().field("hca_id", port.device).field("port", std::to_string(port.number));
  if (port.transport) json.field("transport", *port.transport);
  if (port.rate_gbps) json.field("hca_rate", fmt::format("{} Gb/sec", *port.rate_gbps));
  if (port.mtu) json.field("mtu", std::to_string(*port.mtu));
  write_leaf(json, "mac", port.mac);
  write_leaf(json, "guid", port.guid);
  json.begin_array("networks");
  for (const InventoryNetwork& network : port.networks) {
    write_leaf(json.begin_object(), "net", network.name);
    write_leaf(json, "device_id", network.netdev);
    write_leaf(json, "ip", network.address);
    json.end();
  }
  json.end().end();
}

}  // namespace

Result<Inventory> parse_inventory(std::string_view bytes) {
  VERBENA_ASSIGN(const Document document, parse_json(bytes, kInventoryLimits));
  Fields fields(document);
  if (unsigned format = 1; fields.read("format", format) && format != 1) {
    return fields.take("format")->reject("this version of verbena reads format 1 only");
  }
  Inventory inventory;
  read_name(fields, "full_hostname", inventory.hostname);
  read_name(fields, "arch", inventory.architecture);
  read_name(fields, "vendor", inventory.vendor);
  read_name(fields, "model", inventory.model);
  fields.take("ci_enabled");  // the labs' own business
  std::set<std::string> seen;
  for (const Node& item : required_list(fields, document, "hcas")) {
    if (!fields.check(read_adapter(item, inventory.adapters.emplace_back(), seen))) break;
  }
  VERBENA_TRY(fields.finish());
  return inventory;
}

Result<Inventory> load_inventory(const std::string& path) {
  VERBENA_ASSIGN(const std::string bytes, read_input_file(path, kInventoryLimits.bytes));
  return parse_inventory(bytes).map_error([&path](const Error& error) { return error.within(path); });
}

std::string encode_inventory(const Inventory& inventory) {
  JsonWriter json;
  write_leaf(json.begin_document(), "full_hostname", inventory.hostname);
  write_leaf(json, "arch", inventory.architecture);
  write_leaf(json, "vendor", inventory.vendor);
  write_leaf(json, "model", inventory.model);
  json.begin_array("hcas");
  for (const InventoryAdapter& adapter : inventory.adapters) {
    write_leaf(json.begin_object(), "name", adapter.name);
    write_leaf(json, "name_short", adapter.short_name);
    write_leaf(json, "pci_slot", adapter.pci_slot.substr(adapter.pci_slot.starts_with("0000:") ? 5 : 0));
    write_leaf(json, "driver", adapter.driver);
    write_leaf(json, "firmware", adapter.firmware);
    json.begin_array("devices");
    for (const InventoryPort& port : adapter.ports) write_inventory_port(json, port);
    json.end().end();
  }
  return json.finish();
}

}  // namespace verbena
