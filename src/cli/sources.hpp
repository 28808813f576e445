#pragma once

#include <vector>

#include "cli/command.hpp"
#include "collect/options.hpp"
#include "model/snapshot.hpp"

namespace verbena {

struct Config;

// --device, --exclude and --config.
std::vector<Option> filter_option_list();
// Those, with --root, --host-root, --npu-tools and --timeout: for a command that keeps
// reading.
std::vector<Option> collect_option_list();
// Those, with --from and --window: for a command that reads once.
std::vector<Option> source_option_list();
// --core, with what it may need.
std::vector<Option> core_option_list();

// The configuration file's [source] table, overridden by the command line.
Result<CollectOptions> collect_options(const Arguments& arguments);
Result<CollectOptions> collect_options(const Arguments& arguments, const Config& config);

// The snapshot that the source options name. `live_window` is --window's default on a live host; elsewhere
// that is 0. `is_brief` is that of CollectOptions.
Result<Snapshot> read_snapshot(const Arguments& arguments, Parts parts, Duration live_window = {},
                               bool is_brief = false);

// The agent's state folder, whether or not it exists.
Result<std::string> state_folder(const Arguments& arguments);
// Adds what the agent has seen of this node: from its state folder, or else its public copy.
Snapshot with_agents_record(Snapshot snapshot, const Arguments& arguments);
// A saved snapshot, without the devices that `filter` leaves out.
Result<Snapshot> replay_snapshot(const std::string& path, const DeviceFilter& filter);

// The snapshot of the dump that --core names.
Result<Snapshot> read_core(const Arguments& arguments, const DeviceFilter& filter);

}  // namespace verbena
