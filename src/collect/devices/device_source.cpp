// The devices of the kernel's RDMA stack: finds them, and gives each its jobs.
#include <algorithm>
#include <atomic>
#include <map>

#include "collect/devices/address_book.hpp"
#include "collect/devices/device_reader.hpp"
#include "collect/devices/verbs_facts.hpp"
#include "collect/source.hpp"

namespace verbena {
namespace {

struct DeviceSlot {
  DeviceSlot(DeviceLocation location, std::uint64_t identity, const CollectOptions& options)
      : reader(std::move(location), identity, options) {}

  DeviceReader reader;
  Latest<Reading<VerbsFacts>> verbs;
  Latest<std::string> verbs_node;
};

using DeviceSlots = std::map<std::string, std::shared_ptr<DeviceSlot>>;
using Submit = std::function<bool(Lanes::Job)>;

// The first of PCI address, GUID and name that tells each device from all others.
void assign_keys(std::vector<Device>& devices) {
  const auto candidates = [](const Device& device) {
    std::vector<std::string> keys;
    if (device.pci && !device.pci->link.address.empty()) keys.push_back("pci:" + device.pci->link.address);
    if (device.node_guid && *device.node_guid != "0000:0000:0000:0000")
      keys.push_back("guid:" + *device.node_guid);
    keys.push_back("name:" + device.name);
    return keys;
  };
  std::map<std::string, unsigned> uses;
  for (const Device& device : devices) {
    for (const std::string& key : candidates(device)) ++uses[key];
  }
  for (Device& device : devices) {
    const auto keys = candidates(device);
    device.key = *std::ranges::find_if(keys, [&uses](const std::string& key) { return uses[key] == 1; });
  }
}

// Shared with the jobs, which may outlive the source.
class DeviceSet : public std::enable_shared_from_this<DeviceSet> {
 public:
  explicit DeviceSet(CollectOptions collect_options) : options(std::move(collect_options)) {}

  // Runs on the discovery lane.
  Result<> discover(const Submit& submit) {
    const auto parts = static_cast<Parts>(requested.exchange(0));
    const auto listed = current_slots();
    if (!listed) {
      failure.set(std::make_shared<Error>(listed.error()));
      return fail(listed.error());
    }
    const std::shared_ptr<const DeviceSlots>& found = *listed;
    std::vector<std::shared_ptr<DeviceSlot>> reconfigured;
    for (const auto& [name, slot] : *found) {
      if (slot->reader.take_state_change() || !slot->verbs_node.get() || has(parts, Parts::firmware) ||
          (has(parts, Parts::configuration) && !slot->reader.spares_driver())) {
        reconfigured.push_back(slot);
      }
      slot->reader.request(parts);
      submit({"device:" + slot->reader.location().lane(), "device", name, options.timeout,
              [owned = slot] { return owned->reader.read(); }});
    }
    slots.set(found);
    failure.set(nullptr);
    if (reconfigured.empty()) return {};
    submit({"verbs_nodes", "verbs_nodes", "", options.timeout,
            [self = shared_from_this(), reconfigured, submit] {
              self->ask_verbs(reconfigured, submit);
              return Result<>();
            }});
    if (options.use_kernel) ask_addresses(submit);
    return {};
  }

  const CollectOptions options;
  std::atomic<unsigned> requested{0};
  Latest<DeviceSlots> slots;
  Latest<Error> failure;
  Latest<Reading<AddressBook>> addresses;

 private:
  Result<std::shared_ptr<const DeviceSlots>> current_slots() {
    const auto in_place = [this](const auto& entry) {
      const DeviceReader& reader = entry.second->reader;
      return folder_identity(options.root, reader.location().folder) == reader.identity();
    };
    const MonoTime now = mono_now();
    if (auto known = slots.get(); known && now < next_listing_ && std::ranges::all_of(*known, in_place))
      return known;
    const auto names = options.root.list(kDeviceClass);
    if (!names && names.error().cause != Cause::unsupported) return fail(names.error());
    auto found = update_slots(names.value_or(std::vector<std::string>()));
    next_listing_ = now + options.discovery_period;
    return found;
  }

  std::shared_ptr<const DeviceSlots> update_slots(const std::vector<std::string>& names) const {
    const auto before = slots.get();
    DeviceSlots old = before ? *before : DeviceSlots();
    auto found = std::make_shared<DeviceSlots>();
    for (const std::string& name : names) {
      const auto identity = options.filter.allows(name)
                                ? folder_identity(options.root, kDeviceClass + "/" + name)
                                : std::nullopt;
      if (!identity) continue;
      const auto known = old.extract(name);
      (*found)[name] =
          known && known.mapped()->reader.identity() == *identity
              ? known.mapped()
              : std::make_shared<DeviceSlot>(locate_device(options.root, name), *identity, options);
    }
    // A command that reads once must tell of a device that it saw go. The agent has an alarm for that.
    if (!options.repeated) {
      for (const auto& [name, slot] : old) slot->reader.mark_gone();
      found->merge(old);
    }
    return found;
  }

  void ask_verbs(const std::vector<std::shared_ptr<DeviceSlot>>& devices, const Submit& submit) const {
    auto nodes = read_verbs_nodes(options.root);
    const auto directory = std::make_shared<VerbsDirectory>();
    for (const auto& slot : devices) {
      const DeviceLocation& location = slot->reader.location();
      const std::string node = nodes[location.name];
      slot->verbs_node.set(std::make_shared<std::string>(node));
      if (!options.use_kernel || node.empty()) {
        const Error reason{Cause::unsupported,
                           options.use_kernel ? "it has no uverbs node" : "only files were read"};
        slot->verbs.set(std::make_shared<Reading<VerbsFacts>>(reason));
        continue;
      }
      submit({"verbs:" + location.lane(), "verbs", location.name, options.timeout, [slot, directory, node] {
                const auto facts = std::make_shared<Reading<VerbsFacts>>(
                    directory->query(slot->reader.location().name, node));
                slot->verbs.set(facts);
                return *facts ? Result<>() : fail(facts->error());
              }});
    }
  }

  void ask_addresses(const Submit& submit) {
    submit({"addresses", "addresses", "", options.timeout, [self = shared_from_this()] {
              const auto book = std::make_shared<Reading<AddressBook>>(read_address_book());
              self->addresses.set(book);
              return *book ? Result<>() : fail(book->error());
            }});
  }

  MonoTime next_listing_;
};

class DeviceSource final : public Source {
 public:
  explicit DeviceSource(const CollectOptions& options) : set_(std::make_shared<DeviceSet>(options)) {}

  void start(Parts parts, Lanes& lanes) override {
    if (!has(parts, Parts::devices)) return;
    started_ = true;
    forget_departed(lanes);
    set_->requested |= static_cast<unsigned>(parts);
    lanes.submit({"discovery", "discovery", "", set_->options.timeout,
                  [set = set_, submit = lanes.submitter()] { return set->discover(submit); }});
  }

  void fill(Snapshot& snapshot, const Lanes& lanes) override {
    if (!started_) return;
    const auto slots = set_->slots.get();
    const auto failure =
        lanes.stuck("discovery", "") ? std::make_shared<Error>(timed_out(kDeviceClass)) : set_->failure.get();
    if (failure || !slots) {
      snapshot.discovery_problems.push_back({"devices", failure ? failure->text() : "not listed yet"});
      return;
    }
    const auto book =
        latest_or_timeout(set_->addresses, lanes.stuck("addresses", ""), "the list of addresses");
    std::vector<Device> devices;
    devices.reserve(slots->size());
    for (const auto& [name, slot] : *slots) {
      auto device = slot->reader.latest(lanes.stuck("device", name));
      if (!device) {
        snapshot.discovery_problems.push_back({name, "not read yet"});
        continue;
      }
      const bool verbs_stuck =
          lanes.stuck("verbs", name) || (!slot->verbs.get() && lanes.stuck("verbs_nodes", ""));
      add_verbs_facts(*latest_or_timeout(slot->verbs, verbs_stuck, "verbs"), *device);
      if (const auto node = slot->verbs_node.get()) {
        device->verbs_node =
            node->empty() ? Reading<std::string>(Error{Cause::unsupported, "no uverbs node"}) : *node;
      }
      for (Port& port : device->ports) add_addresses(*book, port);
      devices.push_back(std::move(*device));
    }
    assign_keys(devices);
    std::ranges::move(devices, std::back_inserter(snapshot.devices));
  }

 private:
  Error timed_out(const std::string& what) const {
    return {Cause::timed_out,
            "timed out after " + format_duration(set_->options.timeout) + " waiting for " + what};
  }

  template <class T>
  std::shared_ptr<const Reading<T>> latest_or_timeout(const Latest<Reading<T>>& latest, bool stuck,
                                                      const char* what) const {
    if (stuck) return std::make_shared<Reading<T>>(timed_out(what));
    const auto value = latest.get();
    return value ? value : std::make_shared<Reading<T>>();
  }

  void forget_departed(Lanes& lanes) {
    const auto slots = set_->slots.get();
    if (seen_) {
      for (const auto& [name, slot] : *seen_) {
        if (slots->contains(name)) continue;
        lanes.forget("device", name);
        lanes.forget("verbs", name);
      }
    }
    seen_ = slots;
  }

  std::shared_ptr<DeviceSet> set_;
  std::shared_ptr<const DeviceSlots> seen_;
  bool started_ = false;
};

}  // namespace

std::unique_ptr<Source> make_device_source(const CollectOptions& options) {
  return std::make_unique<DeviceSource>(options);
}

}  // namespace verbena
