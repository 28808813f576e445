#include "agent/setup.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>

#include "config/preflight/inventory_file.hpp"
#include "os/files.hpp"

namespace verbena {

MetricOptions metric_options(const MetricsConfig& config) {
  return {config.node_exporter, config.max_jobs, config.raw_counters};
}

Result<AlarmSettings> alarm_settings(const Config& config) {
  AlarmSettings settings = config.alarms;
  if (config.agent.expect.empty()) return settings;
  VERBENA_ASSIGN(const Inventory inventory, load_inventory(config.agent.expect));
  for (const InventoryAdapter& adapter : inventory.adapters) {
    for (const InventoryPort& port : adapter.ports)
      settings.expected.push_back({port.device, port.number, port.rate_gbps});
  }
  return settings;
}

Result<Fd> claim_state_dir(const std::string& path) {
  if (const auto made = make_folders(path, 0700); !made)
    return invalid("the state folder " + made.error().text());
  Fd folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder) return invalid("the state folder " + errno_error(errno, path).text());
  // An agent that was just killed may still be exiting. A file system without locks is used unlocked.
  const MonoTime deadline = mono_now() + std::chrono::seconds(1);
  while (flock(folder.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    if (mono_now() >= deadline) return fail(Cause::failed, "another agent uses the state folder " + path);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  return folder;
}

}  // namespace verbena
