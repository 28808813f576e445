#pragma once

#include <deque>
#include <optional>
#include <utility>

#include "derive/resources/changes.hpp"

namespace verbena {

TallyChange tally_change(const Tally& before, const Tally& after);
// Counts come from the kernel's own totals, and bytes from the listed objects.
TallyChange device_change(const DeviceAccount& before, const DeviceAccount& after);

// A change a minute. None where it is unknown.
struct GrowthRates {
  PerKind<std::optional<double>> counts;
  std::optional<double> mr_bytes;
};

// Compares present totals with those of `span` ago. A holder that was absent then held nothing.
class Growth {
 public:
  Growth() = default;  // of a first reading, so all is unknown
  Growth(Accounts earlier, Duration span) : earlier_(std::move(earlier)), span_(span) {}

  Duration span() const { return span_; }
  GrowthRates of(const DeviceAccount& device) const;
  // On `device`, or on the whole node if that is null.
  GrowthRates of(const OwnerTotal& total, const DeviceAccount* device) const;
  GrowthRates of(const GroupTotal& total, const DeviceAccount* device) const;

 private:
  const DeviceAccount* earlier_device(const DeviceAccount& device) const;
  const Holders* earlier_holders(const DeviceAccount* device) const;
  GrowthRates rates(const Tally* before, const Tally& now, const DeviceAccount* device) const;
  GrowthRates rates(const TallyChange& change) const;

  Accounts earlier_;
  Duration span_{};
};

// Keeps readings for a minute, so that growth is the mean of the last minute, or of all so far.
class GrowthWindow {
 public:
  Growth add(const Accounts& accounts, MonoTime now);

 private:
  std::deque<std::pair<MonoTime, Accounts>> readings_;
};

}  // namespace verbena
