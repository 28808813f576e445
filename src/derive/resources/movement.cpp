#include "derive/resources/movement.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "base/enum_names.hpp"
#include "derive/counters.hpp"
#include "model/queue_pairs.hpp"

namespace verbena {
namespace {

constexpr std::uint32_t kSequenceNumbers = 1U << 24U;

// The drivers that report live sequence numbers. Others repeat the first ones, or give 0.
struct SequenceDriver {
  std::string_view prefix;
  double most_packets_per_second;  // of one queue pair
};
constexpr std::array<SequenceDriver, 6> kSequenceDrivers{
    {{"mlx5", 3e7}, {"mlx4", 3e7}, {"bnxt", 3e7}, {"hns", 3e7}, {"hfi1", 3e7}, {"rxe", 2e6}}};

const SequenceDriver* sequence_driver(const Device* device) {
  if (device == nullptr || !device->driver) return nullptr;
  const auto* found = std::ranges::find_if(kSequenceDrivers, [device](const SequenceDriver& one) {
    return device->driver->starts_with(one.prefix);
  });
  return found == kSequenceDrivers.end() ? nullptr : found;
}

// No sequence number can have gone all the way round in so many seconds.
bool is_too_short_to_wrap(const Device* device, double seconds) {
  // Beyond this, the ports' latest rates say too little about the whole interval.
  constexpr double kLongestByPorts = 5;
  const SequenceDriver* driver = sequence_driver(device);
  if (driver == nullptr || seconds <= 0) return false;
  if (seconds * driver->most_packets_per_second < kSequenceNumbers) return true;
  return seconds <= kLongestByPorts && !device->ports.empty() &&
         std::ranges::all_of(device->ports, [seconds](const Port& port) {
           const PortCounters counters(port);
           const auto sent = counters.get("transmit_packets").per_second;
           const auto received = counters.get("receive_packets").per_second;
           return sent && received && (*sent + *received) * seconds < kSequenceNumbers / 4.0;
         });
}

// A retransmission takes the number back a little, which is no progress.
std::uint32_t sequence_step(std::optional<std::uint32_t> from, std::optional<std::uint32_t> to) {
  constexpr std::uint32_t kLongestStepBack = 1U << 12U;
  const std::uint32_t step = from && to ? (*to - *from) % kSequenceNumbers : 0;
  return step >= kSequenceNumbers - kLongestStepBack ? 0 : step;
}

// Numbers are used again, so it must have the same owner and the same peer.
const ResourceObject* same_queue_pair(const Holdings& now, const ResourceObject& object,
                                      const Holdings* earlier) {
  if (earlier == nullptr) return nullptr;
  const auto& listed = earlier->objects[ResourceKind::qp];
  const auto found = std::ranges::lower_bound(listed, object.id, {}, &ResourceObject::id);
  if (found == listed.end() || found->id != object.id || !found->endpoint) return nullptr;
  const bool same = found->parent == object.parent &&
                    earlier->owners[found->owner].pid == now.owners[object.owner].pid &&
                    found->endpoint->remote_qp_number == object.endpoint->remote_qp_number;
  return same ? &*found : nullptr;
}

QpTrack continued_track(const DeviceActivity* before, const Holdings& holdings,
                        const ResourceObject& object) {
  QpTrack track;
  if (before != nullptr && same_queue_pair(holdings, object, before->holdings.get()) != nullptr) {
    const auto found = std::ranges::lower_bound(before->tracks, object.id, {},
                                                [](const QpTrack& one) { return one.object->id; });
    if (found != before->tracks.end() && found->object->id == object.id) track = *found;
  }
  track.object = &object;
  track.moved.reset();
  return track;
}

void advance_track(QpTrack& track, bool moved, MonoTime time) {
  track.moved = moved;
  ++(moved ? track.moves : track.still_for);
  if (!moved) return;
  // The wait before its first move is no pause.
  if (track.moves > 1) track.pauses += track.still_for;
  track.still_for = 0;
  track.last_moved = time;
}

// The kernel lists no queue pair that was made through DEVX, but it does list the PD.
void note_devx_users(const Holdings& holdings, std::vector<Movement>& owners) {
  std::set<std::uint32_t> used;
  for (const ResourceObject& object : holdings.objects[ResourceKind::qp]) {
    if (object.parent && object.endpoint && object.endpoint->remote_qp_number) used.insert(*object.parent);
  }
  for (const ResourceObject& pd : holdings.objects[ResourceKind::pd]) {
    if (holdings.owners[pd.owner].kind != OwnerKind::kernel && !used.contains(pd.id))
      owners[pd.owner].unseen = true;
  }
}

// A set that several owners share is nobody's.
std::optional<std::uint32_t> owner_of_set(const Holdings& holdings, const QpCounterSet& set) {
  const auto& listed = holdings.objects[ResourceKind::qp];
  std::set<std::uint32_t> owners;
  for (const std::uint32_t number : set.qp_numbers) {
    const auto found = std::ranges::lower_bound(listed, number, {}, &ResourceObject::id);
    if (found != listed.end() && found->id == number) owners.insert(found->owner);
  }
  if (owners.empty()) return std::nullopt;
  const auto job = holdings.owners[*owners.begin()].job();
  const bool one_job = job && std::ranges::all_of(owners, [&](std::uint32_t owner) {
                         return holdings.owners[owner].job() == job;
                       });
  return owners.size() == 1 || one_job ? std::optional(*owners.begin()) : std::nullopt;
}

void add_counter_rates(const Holdings& holdings, double seconds, std::vector<Movement>& owners) {
  for (const QpCounterSet& set : holdings.counter_sets) {
    const auto earlier = std::ranges::find(holdings.earlier->counter_sets, set.id, &QpCounterSet::id);
    const auto owner = owner_of_set(holdings, set);
    if (!owner || earlier == holdings.earlier->counter_sets.end()) continue;
    for (const auto& [name, value] : set.values) {
      const auto old = earlier->values.find(name);
      if (old != earlier->values.end() && value > old->second)
        owners[*owner].counter_rates[name] += static_cast<double>(value - old->second) / seconds;
    }
  }
}

}  // namespace

std::string_view to_string(Motion motion) {
  return EnumNames<Motion, 3>{{"idle", "receiving", "sending"}}.name(motion);
}

std::optional<Motion> Movement::motion() const {
  if (moving > 0) return sends ? Motion::sending : Motion::receiving;
  return unseen ? std::nullopt : std::optional(Motion::idle);
}

void Movement::add(const Movement& other) {
  moving += other.moving;
  still += other.still;
  stuck += other.stuck;
  failed += other.failed;
  sends = sends || other.sends;
  unseen = unseen || other.unseen;
  untimed = untimed || other.untimed;
  sent_per_second += other.sent_per_second;
  received_per_second += other.received_per_second;
  for (const auto& [name, per_second] : other.counter_rates) counter_rates[name] += per_second;
}

DeviceActivity measure_movement(const DeviceResources& resources, const Device* device,
                                const DeviceActivity* before) {
  const Holdings& holdings = *resources.holdings;
  const SequenceDriver* driver = sequence_driver(device);
  DeviceActivity result{resources.name, resources.holdings};
  result.owners.resize(holdings.owners.size(), {.unseen = holdings.incomplete[ResourceKind::qp].has_value()});
  const double seconds = holdings.earlier ? to_seconds(holdings.time - holdings.earlier->time) : 0;
  const bool timed = is_too_short_to_wrap(device, seconds);
  for (const ResourceObject& object : holdings.objects[ResourceKind::qp]) {
    Movement& movement = result.owners[object.owner];
    if (driver == nullptr) movement.unseen = true;
    if (!object.endpoint || !can_carry_data(*object.endpoint)) continue;
    const Endpoint& now = *object.endpoint;
    QpTrack track = continued_track(before, holdings, object);
    const ResourceObject* earlier =
        seconds > 0 ? same_queue_pair(holdings, object, holdings.earlier.get()) : nullptr;
    // Its number to send is set only as it becomes ready to.
    if (earlier == nullptr || !now.send_psn || earlier->endpoint->state != now.state) {
      movement.unseen = true;
    } else {
      const std::uint32_t sent = sequence_step(earlier->endpoint->send_psn, now.send_psn);
      const std::uint32_t received = sequence_step(earlier->endpoint->receive_psn, now.receive_psn);
      const bool moved = sent + received > 0;
      if (moved || driver != nullptr) {
        movement.add({.moving = moved ? 1U : 0U,
                      .still = moved ? 0U : 1U,
                      .sends = sent > 0,
                      .untimed = moved && !timed,
                      .sent_per_second = sent / seconds,
                      .received_per_second = received / seconds});
        advance_track(track, moved, holdings.time);
      }
    }
    if (now.remote_qp_number) result.tracks.push_back(track);
  }
  if (driver != nullptr && driver->prefix == "mlx5") note_devx_users(holdings, result.owners);
  if (seconds > 0) add_counter_rates(holdings, seconds, result.owners);
  return result;
}

}  // namespace verbena
