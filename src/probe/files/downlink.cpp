#include "probe/files/downlink.hpp"

namespace verbena::probe::files {

Downlink::Downlink(Connection& connection, const Secrets& secrets, std::shared_ptr<Pulse> pulse)
    : connection_(connection),
      secrets_(secrets),
      pulse_(std::move(pulse)),
      slots_(connection, Slots::Use::receiving),
      receives_(connection),
      sends_(connection) {}

// A receive is started only for a message that the client has ready, so waiting for one is never in vain.
Result<std::optional<Downlink::Arrival>> Downlink::poll(bool wait) {
  while (sends_.oldest_is_done()) {
    VERBENA_ASSIGN(const auto sent, sends_.finish_oldest());
    unsent_bytes_ -= sent.size_bytes;
  }
  for (;;) {
    const auto size = look_for_message(connection_, {});
    // What came whole before the connection ended is worth keeping.
    if (!size && !is_receiving()) return fail(size.error());
    if (!size || !*size) break;
    pulse_->heard();
    if (**size > kMessageBytes) return broken_rule("an oversized delivery");
    if (!slots_.any_free()) break;
    std::byte* slot = slots_.take();
    receives_.add(connection_.start_receive({slot, kMessageBytes}), slot);
  }
  if (!is_receiving()) return pulse_->check().map([] { return std::optional<Arrival>(); });
  if (!wait && !receives_.oldest_is_done()) return std::nullopt;
  VERBENA_ASSIGN(const auto landed, receives_.finish_oldest());
  pulse_->heard();
  return Arrival{received_count_++, {landed.held, landed.size_bytes}, connection_.path().has_value()};
}

Result<Unpacked> Downlink::open(const Arrival& arrival) const {
  std::span<std::byte> sealed = arrival.sealed;
  if (arrival.exposed) {
    std::ranges::copy(arrival.sealed, message_buffer().begin());
    sealed = message_buffer().first(sealed.size());
  }
  return secrets_.to_server.open(arrival.number, sealed).and_then(unpack);
}

Result<> Downlink::send(std::string_view record) {
  std::vector<std::byte> message(record.size() + kTagBytes);
  unsent_bytes_ += message.size();
  if (unsent_bytes_ > 16 * kMiB) return broken_rule("the client does not read its answers");
  const transfer::Request request = connection_.start_send(
      secrets_.to_client.seal(sent_count_++, transfer::bytes_of(record), message.data()));
  sends_.add(request, std::move(message));
  pulse_->spoke();
  return {};
}

// A connection cannot be waited for together with the crew, so it is looked at in between: often while the
// client is sending, and seldom once it has gone quiet.
Result<> Downlink::rest(Crew& crew) {
  using namespace std::chrono_literals;
  if (crew.busy()) {
    crew.wait(slots_.any_free() ? std::clamp<Duration>(pulse_->silence() / 4, 250us, 5ms) : 5ms);
    return {};
  }
  return look_for_message(connection_, sends_.size() > 0 ? 1ms : pulse_->interval()).map([](auto) {});
}

}  // namespace verbena::probe::files
