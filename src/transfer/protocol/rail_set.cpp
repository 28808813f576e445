#include "transfer/protocol/rail_set.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "transfer/result.hpp"

namespace verbena::transfer {
namespace {

// The pause before an attempt to rejoin starts at a quarter of the link timeout, and doubles this often.
constexpr unsigned kMaxPauseDoublings = 4;

}  // namespace

RailSet::RailSet(const Options& options, const RailPlan& plan)
    : options_(options), is_client_(plan.is_client), may_rejoin_(plan.may_rejoin) {
  for (const RailPlan::Entry& entry : plan.rails) {
    rails_.push_back({entry});
    max_body_bytes_ = std::min(max_body_bytes_, Channel(*entry.fabric, entry.peer, 1).max_body_bytes());
  }
  choose_lead();
}

bool RailSet::starting() const {
  return !ended_ && std::ranges::any_of(rails_, [](const Entry& each) {
    return each.generation == 0 && (each.state == State::awaited || each.state == State::greeting);
  });
}

std::vector<RailTraffic> RailSet::traffic() const {
  std::vector<RailTraffic> all;
  all.reserve(rails_.size());
  for (const Entry& each : rails_) {
    all.push_back({.path = each.plan.path, .up = each.state == State::up, .failures = each.failures});
  }
  return all;
}

std::optional<RailSet::Fenced> RailSet::take_fenced() {
  if (fenced_.empty()) return std::nullopt;
  Fenced first = std::move(fenced_.front());
  fenced_.pop_front();
  return first;
}

void RailSet::advance(Deadline now) {
  if (!std::exchange(started_, true) && is_client_) {
    for (Way rail = 0; rail < size(); ++rail) offer(rail);
  }
  for (Way rail = 0; rail < size(); ++rail) {
    if (!connected(rail)) continue;
    channel(rail).advance();
    if (const auto& fault = channel(rail).fault()) on_failure(rail, std::string(*fault));
  }
  if (std::exchange(pause_due_, false)) {
    rejoin_after_ = now + options_.link_timeout / 4 * (1U << std::min(pauses_++, kMaxPauseDoublings));
  }
  if (now < rejoin_after_ || !fenced_.empty()) return;
  if (const auto rail = next_to_rejoin()) {
    used_ = false;
    last_tried_ = *rail;
    ++rails_[*rail].generation;
    offer(*rail);
  }
}

bool RailSet::return_credits() {
  bool sound = true;
  for (Entry& entry : rails_) {
    if (!entry.channel) continue;
    entry.channel->return_credits();
    sound = sound && !entry.channel->fault();
  }
  return sound;
}

Deadline RailSet::next_timer() const {
  if (!started_) return Deadline();
  if (!next_to_rejoin()) return kNever;
  return pause_due_ ? Deadline() : rejoin_after_;
}

// One at a time, since on RoCE an attempt can block for a second while the kernel looks for the peer's MAC.
std::optional<Way> RailSet::next_to_rejoin() const {
  if (up_count_ == size() || !is_client_ || !may_rejoin_ || !used_) return std::nullopt;
  std::optional<Way> next;
  for (unsigned i = 1; i <= size(); ++i) {
    const Way rail = (last_tried_ + i) % size();
    const State state = rails_[rail].state;
    if (state == State::awaited || state == State::greeting) return std::nullopt;
    if (state == State::down && !next && fabric(rail).can_rejoin()) next = rail;
  }
  return next;
}

void RailSet::offer(Way rail) {
  Entry& entry = rails_[rail];
  entry.state = State::awaited;
  entry.loss.clear();
  Join join{static_cast<std::uint8_t>(rail), entry.generation};
  if (auto obstacle = fabric(rail).prepare(join.endpoint)) return give_up(rail, std::move(*obstacle));
  outbox_.add({FrameType::join}, encode(join));
}

// The server connects its queue pair before it answers, and greets only once it is greeted. So neither end
// sends to a queue pair that is not ready.
Result<> RailSet::on_join(Bytes body) {
  const auto join = decode<Join>(body);
  if (!join) return malformed_body(FrameType::join);
  if (join->rail >= size()) return violation("JOIN names no rail");
  if (outbox_.backlog_bytes() > 4 * kMaxDataBytes)
    return violation("JOIN came from a peer that reads nothing");
  const Way rail = join->rail;
  Entry& entry = rails_[rail];
  // It crossed our LOST, or the peer's own has overtaken it on another rail.
  if (entry.state == State::down && join->generation == entry.generation) return {};
  if (is_client_ && join->generation < entry.generation) return {};
  const bool rejoins = !is_client_ && may_rejoin_ && entry.state == State::down && fabric(rail).can_rejoin();
  if (rejoins ? join->generation < entry.generation
              : entry.state != State::awaited || join->generation != entry.generation) {
    return violation("JOIN is repeated, or was not asked for");
  }
  entry.state = State::awaited;
  entry.generation = join->generation;
  entry.loss.clear();
  Join answer{join->rail, join->generation};
  std::optional<Downgrade> obstacle = is_client_ ? std::nullopt : fabric(rail).prepare(answer.endpoint);
  if (!obstacle) obstacle = fabric(rail).join(join->endpoint);
  if (obstacle) {
    give_up(rail, std::move(*obstacle));
    return {};
  }
  entry.state = State::greeting;
  entry.channel.emplace(fabric(rail), entry.plan.peer, options_.copies_in_flight);
  is_client_ ? greet(rail) : outbox_.add({FrameType::join}, encode(answer));
  return {};
}

void RailSet::greet(Way rail) {
  const std::size_t bytes = std::min(channel(rail).max_body_bytes(), kMaxGreetingBytes);
  channel(rail).send_control({FrameType::greeting}, std::string(bytes, '\0'));
}

Result<> RailSet::on_greeting(Way rail) {
  if (std::exchange(rails_[rail].greeted, true)) return violation("GREETING is repeated");
  if (!is_client_) greet(rail);
  check_up(rail);
  return {};
}

void RailSet::on_sent(Way rail) {
  channel(rail).on_sent();
  if (!std::exchange(rails_[rail].delivered, true)) check_up(rail);
}

void RailSet::check_up(Way rail) {
  Entry& entry = rails_[rail];
  if (!entry.greeted || !entry.delivered) return;
  entry.state = State::up;
  ++up_count_;
  used_ = used_ || entry.generation > 0;  // what mended this one may have mended the next
  choose_lead();
}

Result<> RailSet::on_lost(Bytes body) {
  auto loss = decode<Loss>(body);
  if (!loss) return malformed_body(FrameType::lost);
  if (loss->rail >= size()) return violation("LOST names no rail");
  const Entry& entry = rails_[loss->rail];
  if (entry.state == State::down || loss->generation != entry.generation) return {};
  loss->cause.side = Side::peer;
  fence(loss->rail, loss->cause);
  return {};
}

void RailSet::on_failure(Way rail, std::string_view what) {
  // Two InfiniBand fabrics can look alike, so a rail that never came up may join the wrong ports.
  const bool may_be_wrong =
      rails_[rail].generation == 0 && !up(rail) && rails_[rail].plan.path.local.lid != 0;
  give_up(
      rail,
      {.reason = Reason::link,
       .message =
           std::string(what) +
           (may_be_wrong
                ? "; if the two ports are on different fabrics, choose others with --device and --peer-device"
                : "; check the link, and the ports' error counters in `verbena status`")});
}

void RailSet::stop_starting() {
  for (Way rail = 0; rail < size(); ++rail) {
    if (rails_[rail].generation == 0 && !up(rail) && rails_[rail].state != State::down) {
      on_failure(rail, "the peer's queue pair did not answer in time");
    }
  }
}

void RailSet::give_up(Way rail, Downgrade cause) {
  Entry& entry = rails_[rail];
  const Rail& own = entry.plan.path.local;
  cause.message = fmt::format("{}/{}: {}", own.device, own.port, cause.message).substr(0, kMaxTextBytes);
  entry.loss = encode(Loss{static_cast<std::uint8_t>(rail), entry.generation, cause});
  outbox_.add({FrameType::lost}, entry.loss);
  fence(rail, cause);
}

// The CPU never sees a late write, so only destroying the queue pair makes it safe to ask for a range again.
void RailSet::fence(Way rail, const Downgrade& cause) {
  Entry& entry = rails_[rail];
  const bool was_up = up(rail);
  const bool was_connected = connected(rail);
  fabric(rail).fence();
  entry.channel.reset();
  entry.greeted = entry.delivered = false;
  entry.state = State::down;
  up_count_ -= was_up ? 1 : 0;
  const bool is_news = was_up || entry.generation == 0;
  entry.failures += is_news ? 1 : 0;
  fenced_.push_back({rail, is_news ? std::optional(cause) : std::nullopt});
  pause_due_ = true;
  choose_lead();
  if (!was_connected || up_count_ == 0) return;
  // TCP may run over the link that has died, and an earlier LOST may have died with this rail.
  for (const Entry& each : rails_) {
    if (!each.loss.empty()) channel(lead_.value()).send_control({FrameType::lost}, each.loss);
  }
}

void RailSet::choose_lead() {
  std::optional<Way> best = starting() ? std::nullopt : std::optional(kStream);
  for (Way rail = size(); rail-- > 0;) {
    if (up(rail)) best = rail;
  }
  if (std::exchange(lead_, best) != best) ++lead_changes_;
}

void RailSet::end() {
  for (Entry& entry : rails_) {
    entry.plan.fabric->fence();
    entry.channel.reset();
  }
  fenced_.clear();
  lead_ = kStream;
  ended_ = true;
}

}  // namespace verbena::transfer
