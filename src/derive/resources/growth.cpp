#include "derive/resources/growth.hpp"

#include <algorithm>

namespace verbena {
namespace {

constexpr Duration kGrowthPeriod = std::chrono::minutes(1);

std::optional<std::int64_t> difference(const Reading<std::uint64_t>& before,
                                       const Reading<std::uint64_t>& after) {
  if (!before || !after || std::max(*before, *after) > INT64_MAX) return std::nullopt;
  return static_cast<std::int64_t>(*after) - static_cast<std::int64_t>(*before);
}

}  // namespace

TallyChange tally_change(const Tally& before, const Tally& after) {
  TallyChange change;
  for (const ResourceKind kind : kResourceKinds) {
    if (before.partial[kind] || after.partial[kind]) continue;
    change.counts[kind] = difference(before.counts[kind], after.counts[kind]);
  }
  if (change.counts[ResourceKind::mr]) change.mr_bytes = difference(before.mr_bytes, after.mr_bytes);
  return change;
}

TallyChange device_change(const DeviceAccount& before, const DeviceAccount& after) {
  TallyChange change;
  if (before.listed && after.listed) change = tally_change(*before.listed, *after.listed);
  for (const ResourceKind kind : kResourceKinds) {
    change.counts[kind] = difference(before.counts[kind], after.counts[kind]);
  }
  return change;
}

const DeviceAccount* Growth::earlier_device(const DeviceAccount& device) const {
  const auto found = std::ranges::find(earlier_.devices, device.key, &DeviceAccount::key);
  return found != earlier_.devices.end() ? &*found : earlier_.find_device(device.name);
}

const Holders* Growth::earlier_holders(const DeviceAccount* device) const {
  if (device == nullptr) return &earlier_;
  return earlier_device(*device);
}

GrowthRates Growth::rates(const TallyChange& change) const {
  const auto a_minute = [&](const std::optional<std::int64_t>& amount) -> std::optional<double> {
    if (!amount || span_ <= Duration::zero()) return std::nullopt;
    return static_cast<double>(*amount) * to_seconds(kGrowthPeriod) / to_seconds(span_);
  };
  GrowthRates result{.mr_bytes = a_minute(change.mr_bytes)};
  std::ranges::transform(change.counts.values, result.counts.values.begin(), a_minute);
  return result;
}

GrowthRates Growth::rates(const Tally* before, const Tally& now, const DeviceAccount* device) const {
  if (before != nullptr) return rates(tally_change(*before, now));
  if (earlier_.incomplete || earlier_holders(device) == nullptr) return {};
  return rates(tally_change({}, now));
}

GrowthRates Growth::of(const DeviceAccount& device) const {
  const DeviceAccount* before = earlier_device(device);
  return before != nullptr ? rates(device_change(*before, device)) : GrowthRates{};
}

GrowthRates Growth::of(const OwnerTotal& total, const DeviceAccount* device) const {
  const Holders* holders = earlier_holders(device);
  if (holders == nullptr) return {};
  const auto before = std::ranges::find_if(holders->owners, [&](const OwnerTotal& other) {
    return other.owner.pid == total.owner.pid && other.owner.key() == total.owner.key();
  });
  return rates(before != holders->owners.end() ? &before->tally : nullptr, total.tally, device);
}

GrowthRates Growth::of(const GroupTotal& total, const DeviceAccount* device) const {
  const Holders* holders = earlier_holders(device);
  if (holders == nullptr) return {};
  const auto& groups = total.pids.empty() ? holders->modules : holders->jobs;
  const auto before = std::ranges::find(groups, total.name, &GroupTotal::name);
  return rates(before != groups.end() ? &before->tally : nullptr, total.tally, device);
}

Growth GrowthWindow::add(const Accounts& accounts, MonoTime now) {
  while (readings_.size() > 1 && now - readings_[1].first >= kGrowthPeriod) readings_.pop_front();
  Growth growth =
      readings_.empty() ? Growth() : Growth(readings_.front().second, now - readings_.front().first);
  readings_.emplace_back(now, accounts);
  return growth;
}

}  // namespace verbena
