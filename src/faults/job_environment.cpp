#include "faults/job_environment.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "derive/ports.hpp"
#include "faults/port_facts.hpp"
#include "faults/survey.hpp"

namespace verbena {
namespace {

struct Choice {
  const InventoryAdapter* adapter;
  const InventoryPort* entry;
  InventoryNetwork network;
  std::string driver;
  // As the node has them now.
  const Device* device = nullptr;
  const Port* port = nullptr;
  const Netdev* netdev = nullptr;
  const Gid* gid = nullptr;

  std::string name() const { return port_name(entry->device, entry->number); }
  bool is_roce() const { return checks::fabric_kind(*device, *port).is(FabricKind::roce); }
};

std::vector<Choice> all_choices(const Snapshot& snapshot, const Inventory& inventory,
                                const DeviceFilter& filter) {
  std::vector<Choice> choices;
  for (const InventoryAdapter& adapter : inventory.adapters) {
    for (const InventoryPort& entry : adapter.ports) {
      const Device* device = snapshot.find_device(entry.device);
      if (!filter.allows(entry.device) || (device != nullptr && !device->in_kernel)) continue;
      const std::string driver =
          adapter.driver.empty() && device != nullptr ? checks::family_of(*device) : adapter.driver;
      for (const InventoryNetwork& network :
           entry.networks.empty() ? std::vector<InventoryNetwork>(1) : entry.networks) {
        choices.push_back({&adapter, &entry, network, driver, device});
      }
    }
  }
  return choices;
}

bool fits_request(const Choice& choice, const EnvironmentRequest& request) {
  const bool driver =
      request.driver.empty() || driver_family(to_lower(request.driver)) == driver_family(choice.driver);
  return driver && (request.network.empty() || to_lower(request.network) == to_lower(choice.network.name) ||
                    request.network == choice.network.netdev);
}

Failure no_choice_fits(const std::vector<Choice>& choices, const EnvironmentRequest& request) {
  if (choices.empty()) return fail(Cause::failed, "there is no active RDMA port to choose");
  std::string text = "nothing matches";
  if (!request.driver.empty()) text += " --driver " + quoted_text(request.driver);
  if (!request.network.empty()) text += " --network " + quoted_text(request.network);
  text += "; the choices are:";
  for (const Choice& choice : choices) {
    std::string line = choice.driver.empty() ? "" : " --driver " + choice.driver;
    if (!choice.network.name.empty()) line += " --network " + choice.network.name;
    text += "\n " + printable(fmt::format("{}  ({}{})", line, choice.name(),
                                          choice.network.netdev.empty() ? "" : ", " + choice.network.netdev));
  }
  return invalid(text);
}

const Gid* gid_for(const Choice& choice) {
  if (!choice.port->gids || choice.port->gids->empty()) return nullptr;
  if (!choice.is_roce()) return &choice.port->gids->front();
  const std::string& netdev = choice.network.netdev;
  for (const Gid& gid : *choice.port->gids) {
    const bool on_netdev = netdev.empty() || gid.netdev.is(netdev);
    if (on_netdev && gid.type.is(GidType::roce_v2) && gid.address() == choice.network.address) return &gid;
  }
  return checks::best_or_local_gid(*choice.port, netdev);
}

Result<> find_on_node(Choice& choice, std::vector<std::string>& warnings) {
  choice.port = choice.device != nullptr ? choice.device->find_port(choice.entry->number) : nullptr;
  if (choice.port == nullptr)
    return fail(Cause::gone, choice.name() + " is in the inventory, but not on this node");
  choice.gid = gid_for(choice);
  const auto netdevs = netdevs_of(*choice.port);
  std::string wanted = choice.network.netdev;
  if (wanted.empty() && choice.gid != nullptr && choice.gid->netdev) wanted = *choice.gid->netdev;
  const auto found = std::ranges::find(netdevs, wanted, &Netdev::name);
  choice.netdev = found != netdevs.end() ? *found
                  : wanted.empty()       ? checks::top_netdev(*choice.port)
                                         : nullptr;
  if (choice.netdev == nullptr && !netdevs.empty()) {
    return fail(Cause::gone,
                fmt::format("{} has no netdev {}, which the inventory gives it", choice.name(), wanted));
  }
  if (!choice.port->state.is(PortState::active)) warnings.push_back(choice.name() + " is not active");
  if (choice.is_roce() && (choice.gid == nullptr || choice.gid->is_link_local())) {
    warnings.push_back(choice.name() + " has no routable RoCE v2 GID" +
                       (wanted.empty() ? "" : " on " + wanted));
  }
  return {};
}

// The GID's own if it is of that family, then a routable one, then a link-local one.
std::string live_address(const Choice& choice, bool ipv6) {
  std::vector<IpAddress> addresses;
  if (choice.gid != nullptr && choice.is_roce()) addresses.push_back({choice.gid->address()});
  if (choice.netdev != nullptr && choice.netdev->addresses) {
    addresses.insert(addresses.end(), choice.netdev->addresses->begin(), choice.netdev->addresses->end());
  }
  std::erase_if(addresses, [ipv6](const IpAddress& ip) { return ip.is_ipv6() != ipv6; });
  const auto best = std::ranges::min_element(addresses, {}, &IpAddress::is_link_local);
  return best == addresses.end() ? "" : best->address;
}

std::vector<std::pair<std::string, std::string>> lab_variables(const Choice& choice, bool own_host) {
  const InventoryPort& entry = *choice.entry;
  const auto live_or = [own_host](const Reading<std::string>& live, const std::string& written) {
    return live ? *live : own_host ? written : "";
  };
  const auto rate = entry.rate_gbps ? entry.rate_gbps : checks::rate_of(*choice.port).optional();
  return {{"RDMA_DRIVER", choice.driver},
          {"RDMA_NETWORK", choice.network.name},
          {"HCA_ID", entry.device},
          {"HCA_RATE", rate ? fmt::format("{}", *rate) : ""},
          {"HCA_ABRV", choice.adapter->short_name},
          {"DEVICE_ID", choice.netdev != nullptr ? choice.netdev->name : choice.network.netdev},
          {"DEVICE_MAC", live_or(choice.netdev != nullptr ? choice.netdev->mac : Error{}, entry.mac)},
          {"DEVICE_PORT", std::to_string(entry.number)},
          {"PORT_GUID", live_or(choice.port->guid, entry.guid)},
          {"RDMA_IPV4", live_address(choice, false)},
          {"RDMA_IPV6", live_address(choice, true)},
          {"RDMA_GID_INDEX", choice.gid != nullptr ? std::to_string(choice.gid->index) : ""}};
}

// NCCL and UCX take one index for all ports, and need none on InfiniBand. A link-local one is not forced on
// them.
std::optional<unsigned> common_gid_index(const std::vector<Choice>& rails,
                                         std::vector<std::string>& warnings) {
  std::optional<unsigned> index;
  for (const Choice& rail : rails) {
    if (!rail.is_roce() || rail.gid == nullptr) continue;
    if (rail.gid->is_link_local()) return {};
    if (index && *index != rail.gid->index) {
      warnings.emplace_back("the ports need different GID indexes, so the library is left to choose");
      return {};
    }
    index = rail.gid->index;
  }
  return index;
}

void add_library_variables(const std::vector<Choice>& rails, const EnvironmentRequest& request,
                           JobEnvironment& out) {
  std::vector<std::string> ports;
  for (const Choice& rail : rails)
    ports.push_back(fmt::format("{}:{}", rail.entry->device, rail.entry->number));
  const std::optional<unsigned> index = common_gid_index(rails, out.warnings);
  if (request.nccl) out.variables.emplace_back("NCCL_IB_HCA", "=" + join(ports, ","));
  if (request.nccl && index) out.variables.emplace_back("NCCL_IB_GID_INDEX", std::to_string(*index));
  if (request.ucx) out.variables.emplace_back("UCX_NET_DEVICES", join(ports, ","));
  if (request.ucx && index) out.variables.emplace_back("UCX_IB_GID_INDEX", std::to_string(*index));
}

}  // namespace

Result<JobEnvironment> job_environment(const Snapshot& snapshot, const Inventory& inventory,
                                       const EnvironmentRequest& request) {
  const std::vector<Choice> choices = all_choices(snapshot, inventory, request.filter);
  JobEnvironment environment;
  std::vector<Choice> rails;
  for (const Choice& choice : choices) {
    if (!fits_request(choice, request)) continue;
    // A rail is another port on the first match's network.
    if (!rails.empty() && (!request.all_rails || choice.entry == rails.back().entry ||
                           choice.network.name != rails.front().network.name)) {
      continue;
    }
    VERBENA_TRY(find_on_node(rails.emplace_back(choice), environment.warnings));
  }
  if (rails.empty()) return no_choice_fits(choices, request);
  environment.variables = lab_variables(rails.front(), checks::describes_host(inventory, snapshot.host));
  add_library_variables(rails, request, environment);
  return environment;
}

}  // namespace verbena
