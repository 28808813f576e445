// The devices of the kernel's RDMA stack: finds them, and gives each its jobs.
#include <algorithm>
#include <atomic>
#include <map>

#include "collect/devices/address_book.hpp"
#include "collect/devices/device_keys.hpp"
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
  std::string key;  // only for the collector's thread
};

using DeviceSlots = std::map<std::string, std::shared_ptr<DeviceSlot>>;
using Submit = std::function<bool(Lanes::Job)>;

// Each device has lanes of its own, so that one that hangs blinds no other. A VF, a subfunction or an SMI
// device shares the firmware of its physical function, whose lanes are therefore the parents of its own.
struct PlacedSlot {
  std::shared_ptr<DeviceSlot> slot;
  std::string parent;  // the physical function's device, or its address if it has none

  Lanes::Job job(const std::string& source, Duration timeout, std::function<Result<>()> work) const {
    const std::string& name = slot->reader.location().name;
    return {.lane = source + ":" + name,
            .source = source,
            .device = name,
            .timeout = timeout,
            .work = std::move(work),
            .parent = parent.empty() ? "" : source + ":" + parent};
  }
};

// Parents come first, so that their children can wait for them.
std::vector<PlacedSlot> place_slots(const DeviceSlots& slots) {
  std::map<std::string, const DeviceLocation*> owners;  // by PCI address
  for (const auto& [name, slot] : slots) {
    const DeviceLocation& at = slot->reader.location();
    if (at.pci_address.empty() || !at.subfunction.empty()) continue;
    const DeviceLocation*& owner = owners[at.pci_address];
    if (owner == nullptr || outranks(at, *owner)) owner = &at;
  }
  std::vector<PlacedSlot> placed;
  for (const auto& [name, slot] : slots) {
    const DeviceLocation& at = slot->reader.location();
    std::string parent = at.physical_function.value_or(at.pci_address);
    if (const auto owner = owners.find(parent); owner != owners.end())
      parent = owner->second == &at ? "" : owner->second->name;
    placed.push_back({slot, std::move(parent)});
  }
  std::ranges::stable_partition(placed, [](const PlacedSlot& each) { return each.parent.empty(); });
  return placed;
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
    std::vector<PlacedSlot> reconfigured;
    for (const PlacedSlot& placed : place_slots(*found)) {
      const std::shared_ptr<DeviceSlot>& slot = placed.slot;
      if (slot->reader.take_state_change() || !slot->verbs_node.get() || has(parts, Parts::firmware) ||
          (has(parts, Parts::configuration) && !slot->reader.spares_driver())) {
        reconfigured.push_back(placed);
      }
      slot->reader.request(parts);
      submit(placed.job("device", options.timeout, [slot] { return slot->reader.read(); }));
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

  void ask_verbs(const std::vector<PlacedSlot>& devices, const Submit& submit) const {
    auto nodes = read_verbs_nodes(options.root);
    const auto directory = std::make_shared<VerbsDirectory>();
    for (const PlacedSlot& placed : devices) {
      const std::shared_ptr<DeviceSlot>& slot = placed.slot;
      const DeviceLocation& location = slot->reader.location();
      const std::string node = nodes[location.name];
      slot->verbs_node.set(std::make_shared<std::string>(node));
      if (!options.use_kernel || node.empty()) {
        const Error reason{Cause::unsupported,
                           options.use_kernel ? "it has no uverbs node" : "only files were read"};
        slot->verbs.set(std::make_shared<Reading<VerbsFacts>>(reason));
        continue;
      }
      submit(placed.job("verbs", options.timeout, [slot, directory, node] {
        const auto facts =
            std::make_shared<Reading<VerbsFacts>>(directory->query(slot->reader.location().name, node));
        slot->verbs.set(facts);
        return *facts ? Result<>() : fail(facts->error());
      }));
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
    devices.reserve(slots->size());  // the claims point into it
    std::vector<KeyClaim> claims;
    for (const auto& [name, slot] : *slots) {
      auto device = slot->reader.latest(lanes.stuck("device", name));
      if (!device) {
        snapshot.discovery_problems.push_back({name, "not read yet"});
        claims.push_back({slot->reader.location(), nullptr, slot->key});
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
      claims.push_back({slot->reader.location(), &devices.emplace_back(std::move(*device)), slot->key});
    }
    assign_keys(claims);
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
