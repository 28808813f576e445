#include "probe/files/uplink.hpp"

namespace verbena::probe::files {
namespace {

// The send of a longer message ends only once the server has it.
constexpr std::size_t kMostEagerBytes = 64 * kKiB;

}  // namespace

Uplink::Uplink(Connection& connection, const Secrets& secrets, Duration own_timeout, Duration peer_timeout)
    : connection_(connection),
      secrets_(secrets),
      pulse_(own_timeout, peer_timeout),
      before_(connection.statistics()),
      slots_(connection, Slots::Use::sending),
      flight_(connection) {}

template <class Record>
Result<Record> Uplink::receive() {
  VERBENA_ASSIGN(std::string text, receive_text(connection_));
  pulse_.heard();
  const auto bytes = std::as_writable_bytes(std::span(text));
  return secrets_.to_client.open(received_count_++, bytes).and_then(parse_record<Record>);
}

Result<std::unique_ptr<Uplink>> Uplink::open(Connection& connection, const Target& target, bool encrypt) {
  const KeyExchange exchange;
  const Greeting ours = exchange.greeting(encrypt ? usable_ciphers() : bit_of(Cipher::none), target.timeout);
  VERBENA_ASSIGN(const Greeting theirs, call<Greeting>(connection, Service::store, ours));
  VERBENA_ASSIGN(const Secrets secrets, exchange.finish(target.options.key, ours, theirs));
  VERBENA_TRY(connection.flush());
  std::unique_ptr<Uplink> link(new Uplink(connection, secrets, target.timeout, theirs.timeout));
  VERBENA_ASSIGN(link->terms_, link->receive<Terms>());
  if (link->terms_.window == 0) return broken_rule("the server takes no entries");
  return link;
}

// The number is taken only now, so that a job that waits for a disk holds up no other.
Uplink::Sealed Uplink::seal(std::byte* slot, std::size_t content_bytes, const Delivery& delivery) {
  const Bytes plain = pack(message_buffer().first(kMessageBytes - kTagBytes), content_bytes, delivery);
  const std::uint64_t number = sealed_count_++;
  return {number, slot, secrets_.to_server.seal(number, plain, slot).size(), content_bytes};
}

void Uplink::send(const Sealed& sealed) {
  early_.emplace(sealed.number, sealed);
  for (; !early_.empty() && early_.begin()->first == sent_count_; ++sent_count_) {
    const Sealed next = early_.extract(early_.begin()).mapped();
    flight_.add(connection_.start_send({next.slot, next.size_bytes}), next.slot);
    content_bytes_ += next.content_bytes;
    if (next.content_bytes == 0 && next.size_bytes <= kMostEagerBytes) chatter_bytes_ += next.size_bytes;
    pulse_.spoke();
  }
}

Result<> Uplink::finish_oldest() {
  VERBENA_ASSIGN(const auto landed, flight_.finish_oldest());
  if (landed.size_bytes > kMostEagerBytes) pulse_.heard();
  slots_.give_back(landed.held);
  return {};
}

Result<std::optional<Report>> Uplink::poll() {
  VERBENA_ASSIGN(const auto size, look_for_message(connection_, {}));
  if (size) return receive<Report>();
  while (flight_.oldest_is_done()) VERBENA_TRY(finish_oldest());
  VERBENA_TRY(pulse_.check());
  if (pulse_.is_due() && has_room()) send(seal(take_slot(), 0, {}));
  return std::nullopt;
}

// A connection cannot be waited for together with anything else. But the server never waits for the client
// to read, so a send that is on its way ends without help.
Result<> Uplink::rest(Crew& crew, Duration longest) {
  if (is_sending()) return finish_oldest();
  if (!crew.busy())
    return look_for_message(connection_, std::min(longest, pulse_.interval())).map([](auto) {});
  crew.wait(std::chrono::milliseconds(1));
  return {};
}

Traffic Uplink::traffic() const {
  Traffic traffic = traffic_since(connection_, before_, mono_now() - start_);
  transfer::ByteCounts& bytes = traffic.bytes;
  std::uint64_t chatter = chatter_bytes_;
  for (std::uint64_t* way : {&bytes.copied, &bytes.tcp, &bytes.rdma}) {
    const std::uint64_t taken = std::min(*way, chatter);
    *way -= taken;
    chatter -= taken;
  }
  scale_to(content_bytes_, {&bytes.rdma, &bytes.copied, &bytes.tcp});
  std::vector<std::uint64_t*> rails;
  for (transfer::RailTraffic& rail : traffic.rails) rails.push_back(&rail.sent_bytes);
  scale_to(bytes.rdma + bytes.copied, rails);
  return traffic;
}

void scale_to(std::uint64_t total, const std::vector<std::uint64_t*>& shares) {
  __extension__ using Wide = unsigned __int128;
  std::uint64_t whole = 0;
  for (const std::uint64_t* share : shares) whole += *share;
  for (std::uint64_t* share : shares) {
    if (*share == 0) continue;
    const auto scaled = static_cast<std::uint64_t>(static_cast<Wide>(total) * *share / whole);
    whole -= std::exchange(*share, scaled);
    total -= scaled;
  }
}

}  // namespace verbena::probe::files
