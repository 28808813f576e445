#include "collect/devices/port_sampler.hpp"

#include <algorithm>
#include <cerrno>
#include <map>

#include "collect/devices/inventory.hpp"
#include "collect/devices/sysfs_values.hpp"

namespace verbena {
namespace {

Result<std::string> poll_text(DeviceFiles& files, PolledFile& file, FolderWatch* folder = nullptr) {
  return files.unlocked(file.path(), [&] { return file.read(files.root(), folder); });
}

std::vector<std::string> ethtool_netdevs(const Root& root, const Port& port) {
  std::vector<std::string> names;
  for (const Netdev* netdev : cabled_netdevs(port)) {
    if (is_netdev_here(root, netdev->name)) names.push_back(netdev->name);
  }
  return names;
}

}  // namespace

PortSampler::PortSampler(const DeviceLocation& location, unsigned number, bool counts_pci_errors,
                         const CollectOptions& options)
    : folder_(port_folder(location, number)),
      aer_folder_(counts_pci_errors ? location.pci_folder : ""),
      timeout_(options.timeout),
      repeated_(options.repeated),
      use_kernel_(options.use_kernel),
      state_file_(folder_ + "/state", repeated_),
      physical_state_file_(folder_ + "/phys_state", repeated_),
      rate_file_(folder_ + "/rate", repeated_) {}

void PortSampler::list_counters(DeviceFiles& files) {
  std::map<std::string, std::string> paths;
  std::vector<Error> failures;
  for (const std::string family : {"counters", "counters_ext", "hw_counters"}) {
    const auto names = files.list(folder_ + "/" + family);
    if (!names && names.error().cause != Cause::unsupported) failures.push_back(names.error());
    for (const std::string& name : names.value_or(std::vector<std::string>())) {
      if (name != "lifespan") paths[family + "/" + name] = folder_ + "/" + family + "/" + name;
    }
  }
  for (const std::string kind : {"correctable", "fatal", "nonfatal"}) {
    const std::string path = aer_folder_ + "/aer_dev_" + kind;
    if (!aer_folder_.empty() && files.exists(path)) paths["aer/" + kind] = path;
  }
  listing_failures_ = std::move(failures);
  if (std::ranges::equal(counter_files_, paths, {}, &CounterFile::name,
                         [](const auto& entry) { return CounterName(entry.first); }))
    return;
  counter_files_.clear();
  for (const auto& [name, path] : paths) {
    const std::string family = name.substr(0, name.find('/'));
    FolderWatch& folder = counter_folders_.try_emplace(family, path.substr(0, path.rfind('/'))).first->second;
    counter_files_.push_back({name, PolledFile(path, repeated_),
                              family == "aer" ? sysfs::parse_aer_total : sysfs::parse_counter, &folder});
  }
}

void PortSampler::begin_sample() {
  sample_.state = {};
  sample_.physical_state = {};
  sample_.rate_gbps = {};
  sample_.rate_detail = {};
  sample_.counters.failures = listing_failures_;
  for (auto& [family, folder] : counter_folders_) folder.begin_sample();
  // Holds the sample before last, whose memory serves again.
  std::vector<Counter>& counters = sample_.counters.counters.edit();
  counters.resize(counter_files_.size());
  for (std::size_t i = 0; i < counters.size(); ++i) {
    counters[i].name = counter_files_[i].name;
    counters[i].value = {};
  }
  sample_.counters.time = mono_now();
  unfinished_ = true;
}

bool PortSampler::read_state(DeviceFiles& files, const Reading<std::string>& driver, const Port& port) {
  spares_driver_ = carrier_.is_unchanged(files, driver, port);
  if (spares_driver_) {
    sample_.state = port.state;
    sample_.physical_state = port.physical_state;
    sample_.rate_gbps = port.rate_gbps;
    sample_.rate_detail = port.rate_detail;
    return false;
  }
  sample_.state = DeviceFiles::parsed(poll_text(files, state_file_), state_file_.path(), sysfs::parse_state);
  sample_.physical_state = DeviceFiles::parsed(poll_text(files, physical_state_file_),
                                               physical_state_file_.path(), sysfs::parse_physical_state);
  const auto rate = poll_text(files, rate_file_);
  sample_.rate_gbps = DeviceFiles::parsed(rate, rate_file_.path(), sysfs::parse_rate_gbps);
  if (sample_.rate_gbps)
    sample_.rate_detail = DeviceFiles::parsed(rate, rate_file_.path(), sysfs::parse_rate_detail);
  return sample_.state.optional() != port.state.optional();
}

Reading<std::uint64_t> PortSampler::read_counter(DeviceFiles& files, CounterFile& counter) const {
  if (counter.backoff.skips()) return counter.last_error;
  auto value =
      DeviceFiles::parsed(poll_text(files, counter.file, counter.folder), counter.file.path(), counter.parse);
  counter.has_answered = counter.has_answered || value;
  // The kernel says EINVAL both when firmware fails and when a driver shows a counter that it does not serve,
  // as bnxt_re does. Only the second may give way to another source of the same figure.
  if (!counter.has_answered && sample_.state && value.error().errno_value == EINVAL)
    value = Error{Cause::unsupported, value.error().message, EINVAL};
  if (!value) counter.last_error = value.error();
  counter.backoff.record(repeated_ && !value && value.error().cause != Cause::malformed);
  return value;
}

void PortSampler::read_counters(DeviceFiles& files, const Port& port) {
  sample_.counters.time = mono_now();
  for (std::size_t i = 0; i < counter_files_.size(); ++i) {
    // The sample may be copied while the read waits.
    Reading<std::uint64_t> value = read_counter(files, counter_files_[i]);
    sample_.counters.counters.edit()[i].value = std::move(value);
  }
  if (use_kernel_) read_ethtool(files, port);
}

void PortSampler::read_ethtool(DeviceFiles& files, const Port& port) {
  const std::vector<std::string> netdevs = ethtool_netdevs(files.root(), port);
  if (!ethtool_.reads(netdevs)) {
    ethtool_ = EthtoolCounters(netdevs, repeated_);
    sources_changed_ = true;
  }
  if (netdevs.empty()) return;
  CounterSample more = files.unlocked("ethtool " + netdevs.front(), [this] { return ethtool_.read(); });
  std::vector<Counter>& counters = sample_.counters.counters.edit();
  std::vector<Counter>& added = more.counters.edit();
  counters.insert(std::ranges::lower_bound(counters, CounterName("ethtool/"), {}, &Counter::name),
                  std::make_move_iterator(added.begin()), std::make_move_iterator(added.end()));
  std::ranges::move(more.failures, std::back_inserter(sample_.counters.failures));
}

void PortSampler::commit(Port& port) {
  port.state = std::move(sample_.state);
  port.physical_state = std::move(sample_.physical_state);
  port.rate_gbps = std::move(sample_.rate_gbps);
  port.rate_detail = std::move(sample_.rate_detail);
  std::swap(port.counters, sample_.counters);
  if (sample_.counters.time != MonoTime()) {
    if (!port.earlier) port.earlier.emplace();
    std::swap(*port.earlier, sample_.counters);
    // Sums over other netdevs cannot be compared.
    if (sources_changed_) {
      std::erase_if(port.earlier->counters.edit(),
                    [](const Counter& old) { return old.name.text().starts_with("ethtool/"); });
    }
  }
  sources_changed_ = false;
  unfinished_ = false;
}

void PortSampler::show_unfinished(Port& port) const {
  // A command that keeps running would otherwise repeat these readings for as long as the hang lasts.
  if (!unfinished_ || (repeated_ && mono_now() - sample_.counters.time > 2 * timeout_)) return;
  port.state = sample_.state;
  port.physical_state = sample_.physical_state;
  port.rate_gbps = sample_.rate_gbps;
  port.rate_detail = sample_.rate_detail;
  port.counters = sample_.counters;
  port.earlier.reset();
}

}  // namespace verbena
