// Gives the input to a busy engine as a TCP stream, to another as frames from two rails and TCP, to the
// decoder of each record, and to the pairing of rails.
#include <cstdlib>

#include "probe/service.hpp"
#include "transfer/protocol/engine.hpp"
#include "transfer/rail_choice.hpp"
#include "unit/transfer/fake_fabric.hpp"

namespace verbena::transfer {
namespace {

// A record has one encoding.
template <class... Record>
void decode_as_each(Bytes bytes) {
  const auto check = [bytes](const auto& record) {
    if (record && encode(*record) != text_of(bytes)) std::abort();
  };
  (check(decode<Record>(bytes)), ...);
}

// Each buffer is freed as soon as it is handed back, so that the sanitizer sees any later use.
class Application {
 public:
  explicit Application(const RailPlan& plan)
      : engine_({.eager_bytes = 128, .fragment_bytes = 4096, .link_timeout = std::chrono::milliseconds(4)},
                plan) {
    for (const std::size_t size : {120, 10'000, 200}) {
      std::vector<std::byte> out(size);
      std::vector<std::byte> in(size);
      const Request sending = engine_.send(out, kNever);
      const Request receiving = engine_.receive(in, kNever);
      buffers_.emplace(sending, std::move(out));
      buffers_.emplace(receiving, std::move(in));
    }
    advance();
  }

  Engine& engine() { return engine_; }
  void advance() {
    engine_.advance(now_ += std::chrono::milliseconds(1));
    std::erase_if(buffers_, [this](const auto& entry) { return !engine_.pending(entry.first); });
    drain_stream(engine_, 700);
  }

 private:
  std::map<Request, std::vector<std::byte>> buffers_;
  Engine engine_;
  Deadline now_;
};

std::string_view take_frame(std::string_view& input) {
  const std::size_t body =
      input.size() < kHeaderBytes ? 0 : load_little<std::uint16_t>(bytes_of(input).data() + 8);
  const std::string_view frame = input.substr(0, kHeaderBytes + body);
  input.remove_prefix(frame.size());
  return frame;
}

void fuzz_stream(std::string_view input) {
  Application application({});
  while (!input.empty() && !application.engine().ended()) {
    const std::string_view frame = take_frame(input);
    feed_stream(application.engine(), frame.substr(0, frame.size() / 3));
    feed_stream(application.engine(), frame.substr(frame.size() / 3));
    application.advance();
  }
}

void complete_all(FakeWire& wire) {
  for (; !wire.ends[0].posted.empty(); wire.ends[0].posted.pop_front()) {
    FakeWire::Work& work = wire.ends[0].posted.front();
    wire.fetch(0, work);
    if (work.from != wire.ends[0].queue_pair) continue;
    wire.signal(0, work.is_write ? FabricEvent::Kind::written : FabricEvent::Kind::sent);
  }
}

// Both rails are brought up first. A header's unused byte then says which way its frame takes.
void fuzz_rails(std::string_view input, bool is_client) {
  constexpr Geometry kGeometry{1024, 8, 4};
  std::array<FakeWire, 2> wires;
  for (FakeWire& wire : wires) wire.ends[0] = {.geometry = kGeometry, .memlock_bytes = 5000};
  FakeFabric first(wires[0], 0);
  FakeFabric second(wires[1], 0);
  {
    Application application({{{&first, kGeometry}, {&second, kGeometry}}, is_client});
    Engine& engine = application.engine();
    const auto give = [&](unsigned way, const std::string& frame) {
      if (way < wires.size() && engine.rails().connected(way)) {
        wires[way].signal(0, FabricEvent::Kind::received, frame);
      } else {
        feed_stream(engine, frame);
      }
      for (FakeWire& wire : wires) complete_all(wire);
      engine.poll_rails();
      application.advance();
    };
    for (const std::uint8_t rail : {0, 1}) {
      give(kStream, encode_frame({FrameType::join}, encode(Join{rail, 0, {1000}})));
      give(rail, encode_frame({FrameType::greeting}, {}));
    }
    while (!input.empty() && !engine.ended()) {
      std::string frame(take_frame(input));
      const unsigned way = frame.size() > 6 ? static_cast<unsigned char>(std::exchange(frame[6], 0)) % 4U : 0;
      if (way == 3) wires[frame.size() % 2].fail(0);
      give(way, frame);
    }
  }
  for (const FakeWire& wire : wires) {
    if (!wire.ends[0].regions.empty() || !wire.misuse.empty()) std::abort();
  }
}

void fuzz_pairing(Bytes bytes) {
  const auto proposal = decode<Proposal>(bytes);
  if (!proposal) return;
  const std::vector<RailEnd> reversed(proposal->ends.rbegin(), proposal->ends.rend());
  if (pair_ends(proposal->ends, reversed, {}, proposal->rail_was_chosen).size() > kMaxRails) std::abort();
}

}  // namespace
}  // namespace verbena::transfer

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace verbena::transfer;
  namespace probe = verbena::probe;
  const Bytes bytes = std::as_bytes(std::span(data, size));
  decode_as_each<Hello, Proposal, Offer, Verdict, Join, Loss, Abort, probe::Call, probe::Reply,
                 probe::Description, probe::RemoteProbe, probe::PortNames, probe::Measurement>(bytes);
  fuzz_stream(text_of(bytes));
  for (const bool is_client : {false, true}) fuzz_rails(text_of(bytes), is_client);
  fuzz_pairing(bytes);
  return 0;
}
