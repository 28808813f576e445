#include "derive/cable_track.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace verbena {
namespace {

// Switches send every 30 s, and the agent listens once a minute.
constexpr Duration kLongestSilence = std::chrono::minutes(10);
constexpr double kSecondsBetweenSaves = 3600;
constexpr double kNotableDb = 0.5;

bool has_like_light(const Transceiver& a, const Transceiver& b) {
  const auto is_near = [](std::optional<double> x, std::optional<double> y) {
    return x && y ? std::abs(std::max(*x, kDarkDbm) - std::max(*y, kDarkDbm)) < kNotableDb : x == y;
  };
  return std::ranges::equal(a.lanes, b.lanes, [&](const OpticalLane& x, const OpticalLane& y) {
    return is_near(x.rx_dbm, y.rx_dbm) && is_near(x.tx_dbm, y.tx_dbm);
  });
}

void add_errors(DailyErrorRate& sum, const DailyErrorRate& more) {
  const double seconds = sum.seconds + more.seconds;
  if (seconds > 0) sum = {more.day, seconds, (sum.ber * sum.seconds + more.ber * more.seconds) / seconds};
}

}  // namespace

void CableTrack::update(const Snapshot& snapshot, CableView& cable, Duration sampled) {
  SeenCable seen = cable.past ? *cable.past : SeenCable{.member = cable.read->member};
  track_neighbour(snapshot.monotonic, cable, seen);
  track_module(snapshot, cable, seen);
  if (cable.ber && sampled > Duration::zero()) track_errors(snapshot, *cable.ber, sampled, seen);
  if (cable.past ? seen != *cable.past : seen != SeenCable{.member = cable.read->member})
    cable.past = std::make_shared<SeenCable>(std::move(seen));
}

void CableTrack::track_neighbour(MonoTime now, const CableView& cable, SeenCable& seen) {
  if (cable.neighbour != nullptr) seen.neighbour = *cable.neighbour;
  if (cable.neighbour != nullptr || !cable.is_up()) return silent_since_.reset();
  if (!silent_since_) silent_since_ = now;
  if (now - *silent_since_ > kLongestSilence) seen.neighbour.reset();
}

void CableTrack::track_module(const Snapshot& snapshot, const CableView& cable, SeenCable& seen) {
  // One that is still starting may not have its serial yet.
  if (!cable.read->module ||
      (cable.read->module->serial.empty() && seen.module && !seen.module->serial.empty()))
    return;
  const Transceiver& module = *cable.read->module;
  const bool is_another = seen.module && !seen.module->serial.empty() && seen.module->serial != module.serial;
  if (is_another) {
    seen.replaced = Transceiver{seen.module->vendor, seen.module->part, seen.module->serial};
    seen.replaced_at = snapshot.time;
    seen.days.clear();
    unsaved_ = {};
  }
  const bool tells_light = cable.read->was_up && !module.unread;
  if (seen.module && !is_another && (!tells_light || has_like_light(*seen.module, module))) return;
  seen.module = module;
  seen.module->celsius.reset();
  seen.module->unread.reset();
  if (!tells_light) seen.module->lanes.clear();
}

void CableTrack::track_errors(const Snapshot& snapshot, double ber, Duration sampled, SeenCable& seen) {
  const std::int64_t today = std::chrono::floor<std::chrono::days>(snapshot.time).time_since_epoch().count();
  const bool is_new_day = seen.days.empty() || seen.days.back().day != today;
  if (is_new_day) {
    if (!seen.days.empty() && seen.days.back().day == unsaved_.day) add_errors(seen.days.back(), unsaved_);
    unsaved_ = {};
    // The clock may have been set back.
    std::erase_if(seen.days, [today](const DailyErrorRate& one) {
      return one.day >= today || one.day <= today - kDaysKept;
    });
    seen.days.push_back({today});
  }
  add_errors(unsaved_, {today, to_seconds(sampled), ber});
  if (is_new_day || unsaved_.seconds >= kSecondsBetweenSaves)
    add_errors(seen.days.back(), std::exchange(unsaved_, {}));
}

}  // namespace verbena
