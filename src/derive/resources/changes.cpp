#include <algorithm>
#include <map>
#include <set>

#include "base/enum_names.hpp"
#include "derive/resources/changes.hpp"
#include "derive/resources/growth.hpp"

namespace verbena {
namespace {

constexpr EnumNames<Presence, 3> kPresenceNames{{"both", "appeared", "gone"}};

// Calls visit(before, after) for each key of either list, with null for the side that lacks it.
template <class Total, class KeyOf, class Visit>
void pair_up(const std::vector<Total>& before, const std::vector<Total>& after, const KeyOf& key_of,
             const Visit& visit) {
  std::map<std::string, const Total*> unmatched;
  for (const Total& total : before) unmatched[key_of(total, false)] = &total;
  for (const Total& total : after) {
    const auto match = unmatched.extract(key_of(total, true));
    visit(match ? match.mapped() : nullptr, &total);
  }
  for (const auto& [key, total] : unmatched) visit(total, nullptr);
}

Presence presence_of(const void* before, const void* after) {
  if (before == nullptr) return Presence::appeared;
  return after == nullptr ? Presence::gone : Presence::both;
}

// One side of a comparison of one device.
struct DeviceSide {
  DeviceAccount account;
  std::shared_ptr<const Holdings> holdings;
  bool present = false;

  template <class Total>
  Tally tally_of(const Total* total) const {
    return total != nullptr ? total->tally : Tally{.partial = account.listed.value_or(Tally{}).partial};
  }
};

// A device that a complete set lacks holds nothing.
DeviceSide device_side(const ResourceSet& set, const DeviceResources* device) {
  if (device != nullptr) return {account(ResourceSet{{*device}}).devices.front(), device->holdings, true};
  DeviceSide absent;
  if (set.incomplete) {
    absent.account.counts.values.fill(*set.incomplete);
  } else {
    absent.account.counts.values.fill(std::uint64_t{0});
    absent.account.listed.emplace();
    absent.holdings = std::make_shared<const Holdings>();
  }
  return absent;
}

std::vector<std::string> owner_keys(const Holdings& holdings) {
  std::vector<std::string> keys(holdings.owners.size());
  std::ranges::transform(holdings.owners, keys.begin(), &Owner::key);
  return keys;
}

// By owner's key. An id that comes back under another owner is a new object.
std::map<std::string, PerKind<std::uint64_t>> new_objects(const Holdings& before, const Holdings& after) {
  const auto keys_before = owner_keys(before);
  const auto keys_after = owner_keys(after);
  std::map<std::string, PerKind<std::uint64_t>> counts;
  for (const ResourceKind kind : kResourceKinds) {
    if (before.incomplete[kind]) continue;
    const auto& old = before.objects[kind];
    for (const ResourceObject& object : after.objects[kind]) {
      const std::string& key = keys_after.at(object.owner);
      const auto same = std::ranges::lower_bound(old, object.id, {}, &ResourceObject::id);
      if (same == old.end() || same->id != object.id || keys_before.at(same->owner) != key)
        ++counts[key][kind];
    }
  }
  return counts;
}

double net_growth(const TallyChange& change) {
  double sum = 0;
  for (const auto& count : change.counts.values) sum += static_cast<double>(count.value_or(0));
  return sum;
}

void compare_holders(const DeviceSide& before, const DeviceSide& after, bool same_boot,
                     DeviceResourceChange& result) {
  auto fresh = same_boot ? new_objects(*before.holdings, *after.holdings) : decltype(new_objects({}, {}))();
  const auto owner_key = [&](const OwnerTotal& total, bool later) {
    return total.owner.key() + (later && !same_boot && total.owner.kind == OwnerKind::process ? "'" : "");
  };
  pair_up(before.account.owners, after.account.owners, owner_key,
          [&](const OwnerTotal* a, const OwnerTotal* b) {
            const OwnerTotal& latest = b != nullptr ? *b : *a;
            const OwnerChange change{latest.owner, latest.job, presence_of(a, b),
                                     tally_change(before.tally_of(a), after.tally_of(b)),
                                     fresh[latest.owner.key()]};
            if (change.change.any() || change.left_behind != PerKind<std::uint64_t>{})
              result.owners.push_back(change);
          });
  const auto job_key = [](const GroupTotal& total, bool /*later*/) { return total.name; };
  pair_up(before.account.jobs, after.account.jobs, job_key, [&](const GroupTotal* a, const GroupTotal* b) {
    const GroupTotal& latest = b != nullptr ? *b : *a;
    const JobChange change{latest.name, presence_of(a, b),
                           tally_change(before.tally_of(a), after.tally_of(b)),
                           !latest.pod && a != nullptr ? a->pod : latest.pod};
    if (change.change.any()) result.jobs.push_back(change);
  });
  const auto growth = [](const auto& holder) { return net_growth(holder.change); };
  std::ranges::stable_sort(result.owners, std::greater(), growth);
  std::ranges::stable_sort(result.jobs, std::greater(), growth);
}

void add_device_change(ResourceChanges& changes, const DeviceSide& before, const DeviceSide& after,
                       bool same_boot) {
  DeviceResourceChange result{.name = (after.present ? after : before).account.name,
                              .before = before.account.counts,
                              .after = after.account.counts,
                              .change = device_change(before.account, after.account)};
  if (!before.present && before.holdings) result.presence = Presence::appeared;
  if (!after.present && after.holdings) result.presence = Presence::gone;
  if (before.holdings && after.holdings) compare_holders(before, after, same_boot, result);
  for (const DeviceSide* side : {&before, &after}) {
    if (std::ranges::any_of(side->account.counts.values, &Reading<std::uint64_t>::failed) ||
        (side->account.listed && side->account.listed->is_partial())) {
      changes.problems.push_back({result.name, std::string("resources are compared only in part: the ") +
                                                   (side == &before ? "earlier" : "later") +
                                                   " reading is incomplete"});
    }
  }
  changes.devices.push_back(std::move(result));
}

// Keys are matched first, since two devices may have swapped names.
std::map<const DeviceResources*, const DeviceResources*> earlier_devices(const ResourceSet& before,
                                                                         const ResourceSet& after) {
  std::map<const DeviceResources*, const DeviceResources*> matches;
  std::set<const DeviceResources*> taken;
  for (const auto member : {&DeviceResources::key, &DeviceResources::name}) {
    for (const DeviceResources& device : after.devices) {
      const auto found = std::ranges::find(before.devices, device.*member, member);
      if (matches.contains(&device) || (device.*member).empty() || found == before.devices.end()) continue;
      if (taken.insert(&*found).second) matches[&device] = &*found;
    }
  }
  return matches;
}

}  // namespace

std::string_view to_string(Presence presence) { return kPresenceNames.name(presence); }

bool TallyChange::any() const {
  const auto differs = [](const std::optional<std::int64_t>& change) { return change.value_or(0) != 0; };
  return differs(mr_bytes) || std::ranges::any_of(counts.values, differs);
}

bool ResourceChanges::any() const {
  return std::ranges::any_of(devices, [](const DeviceResourceChange& device) {
    return device.change.any() || !device.owners.empty();
  });
}

ResourceChanges compare_resources(const ResourceSet& before, const ResourceSet& after, bool same_boot) {
  ResourceChanges changes;
  auto matches = earlier_devices(before, after);
  std::set<const DeviceResources*> matched;
  for (const DeviceResources& device : after.devices) {
    matched.insert(matches[&device]);
    add_device_change(changes, device_side(before, matches[&device]), device_side(after, &device), same_boot);
  }
  for (const DeviceResources& device : before.devices) {
    if (matched.contains(&device)) continue;
    add_device_change(changes, device_side(before, &device), device_side(after, nullptr), same_boot);
  }
  return changes;
}

}  // namespace verbena
