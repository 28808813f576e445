#include "cli/output.hpp"
#include "cli/sources.hpp"
#include "config/preflight/inventory_file.hpp"
#include "faults/survey.hpp"
#include "os/files.hpp"

namespace verbena {
namespace {

// An inventory that lacks a port would let every sibling pass without it.
Result<> check_wholly_read(const Snapshot& snapshot) {
  if (!snapshot.discovery_problems.empty()) {
    const Problem& problem = snapshot.discovery_problems.front();
    return fail(Cause::failed, problem.subject + ": " + problem.message);
  }
  for (const Device& device : snapshot.devices) {
    if (device.failure) return fail(device.failure->within(device.name));
    for (const Port& port : device.ports) {
      if (!port.state) return fail(port.state.error().within(port_name(device, port)));
    }
  }
  return {};
}

void tell_of_inactive_ports(const Snapshot& snapshot) {
  for (const Device& device : snapshot.devices) {
    for (const Port& port : device.ports) {
      if (port.state.is(PortState::active)) continue;
      print_message(port_name(device, port) + " is " + std::string(to_string(*port.state)) +
                    ", so it is left out");
    }
  }
}

void tell_of_missing_rates(const Inventory& inventory) {
  for (const InventoryAdapter& adapter : inventory.adapters) {
    for (const InventoryPort& port : adapter.ports) {
      if (port.rate_gbps) continue;
      print_message(port_name(port.device, port.number) + " gives no rate, so none will be required");
    }
  }
}

Result<int> run_inventory(const Arguments& arguments) {
  VERBENA_ASSIGN(const Snapshot snapshot, read_snapshot(arguments, Parts::devices));
  if (const auto whole = check_wholly_read(snapshot); !whole) {
    return fail(Cause::failed,
                whole.error().text() + "\nThe inventory would be short. Use another node, or --exclude.");
  }
  const Inventory inventory = checks::survey(snapshot);
  if (inventory.adapters.empty()) return fail(Cause::failed, "this node has no active RDMA port");
  tell_of_inactive_ports(snapshot);
  tell_of_missing_rates(inventory);
  const std::string text =
      encode_inventory(arguments.has("--portable") ? checks::made_portable(inventory) : inventory);
  if (const std::string path = arguments.text("--output").value_or("-"); path != "-") {
    VERBENA_TRY(write_file_atomically(path, text));
  } else {
    print_result(text);
  }
  return kExitOk;
}

}  // namespace

Command inventory_command() {
  const std::vector<Option> own{
      {.name = "--output",
       .value = "FILE",
       .help = "Where to save it (default: standard output)",
       .short_name = "-o"},
      {"--portable", "", "Leave out what belongs to one host: its name, MACs, GUIDs and addresses"},
      {"--json", "", "No effect: an inventory is JSON"}};
  return {
      .name = "inventory",
      .summary = "Describe a good node, to check others against",
      .description =
          "Lists the active ports, with their rate, MTU, firmware and networks. `check`, `env` and `agent` "
          "take the file with --expect.",
      .options = own + source_option_list(),
      .examples = {{"verbena inventory --portable -o good.json", "For all nodes of this kind"},
                   {"verbena inventory --exclude 'mlx5_bond_*'",
                    "For this host, without its management bond"}},
      .run = run_inventory};
}

}  // namespace verbena
