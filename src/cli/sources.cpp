#include "cli/sources.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "collect/collector.hpp"
#include "os/files.hpp"
#include "store/snapshot_file.hpp"

namespace verbena {
namespace {

Result<> check_one_source(const Arguments& arguments) {
  std::vector<std::string> given;
  for (const char* name : {"--root", "--host-root", "--from", "--core"}) {
    if (arguments.has(name)) given.emplace_back(name);
  }
  if (given.size() > 1) return invalid(join(given, " and ") + " name different sources; give one");
  return {};
}

Result<Root> open_root(const std::string& folder) {
  if (const auto listed = list_folder(folder); !listed) return invalid(listed.error().message);
  Root root(folder);
  if (!root.exists("/sys") && !root.exists("/proc") && root.exists("/class")) {
    return invalid(fmt::format("{} looks like a sys folder; name the folder that holds it", folder));
  }
  return root;
}

Result<Snapshot> replay(const std::string& path, const DeviceFilter& filter) {
  VERBENA_ASSIGN(Snapshot snapshot, load_snapshot(path));
  std::erase_if(snapshot.devices, [&](const Device& device) { return !filter.allows(device.name); });
  return snapshot;
}

}  // namespace

std::vector<Option> collect_option_list() {
  return {
      {"--root", "DIR", "Read only the files under DIR (sys, proc, dev, etc, var), not the running kernel"},
      {"--host-root", "DIR", "Read the files under DIR and the running kernel, as from a container"},
      {"--npu-tools", "DIR", "Take Ascend's npu-smi and hccn_tool from DIR"},
      {.name = "--device",
       .value = "GLOB",
       .help = "Only these devices; may be repeated",
       .repeatable = true},
      {.name = "--exclude",
       .value = "GLOB",
       .help = "Never read these devices; may be repeated",
       .repeatable = true},
      {"--timeout", "DURATION", "How long to wait for one device (default 5s)"},
      {"--config", "FILE", "Take settings from a TOML file"},
  };
}

std::vector<Option> source_option_list() {
  return std::vector<Option>{
             {"--from", "FILE", "Read a saved snapshot"},
             {"--window", "DURATION", "The time between the two samples behind rates; 0 for none"}} +
         collect_option_list();
}

Result<CollectOptions> collect_options(const Arguments& arguments) {
  VERBENA_TRY(check_one_source(arguments));
  CollectOptions options;
  options.use_kernel = !arguments.has("--root");
  if (const auto folder = arguments.text(options.use_kernel ? "--host-root" : "--root")) {
    VERBENA_ASSIGN(options.root, open_root(*folder));
  }
  options.filter = {arguments.all("--device"), arguments.all("--exclude")};
  options.npu_tools = arguments.text("--npu-tools").value_or("");
  VERBENA_ASSIGN(options.timeout, arguments.duration("--timeout", options.timeout));
  if (options.timeout <= Duration::zero()) return invalid("--timeout must be above 0");
  return options;
}

Result<Snapshot> read_snapshot(const Arguments& arguments, Parts parts, Duration live_window) {
  VERBENA_ASSIGN(const CollectOptions options, collect_options(arguments));
  VERBENA_ASSIGN(const Duration window,
                 arguments.duration("--window", options.use_kernel ? live_window : Duration()));
  if (const auto path = arguments.text("--from")) return replay(*path, options.filter);
  if (arguments.has("--core")) return read_core(arguments, options.filter);
  return collect_once(options, parts, window);
}

}  // namespace verbena
