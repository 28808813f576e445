// Gives the input to a busy engine as a TCP stream, to another as frames from a queue pair, and to the
// decoder of each record.
#include <cstdlib>

#include "probe/service.hpp"
#include "transfer/protocol/engine.hpp"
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
  explicit Application(Fabric* fabric)
      : engine_({.eager_bytes = 128, .fragment_bytes = 4096}, fabric, {1024, 8, 4}) {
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
  Application application(nullptr);
  while (!input.empty() && !application.engine().ended()) {
    const std::string_view frame = take_frame(input);
    feed_stream(application.engine(), frame.substr(0, frame.size() / 3));
    feed_stream(application.engine(), frame.substr(frame.size() / 3));
    application.advance();
  }
}

void fuzz_fabric(std::string_view input) {
  FakeWire wire;
  wire.ends[0].geometry = {1024, 8, 4};
  wire.ends[0].memlock_bytes = 5000;
  FakeFabric fabric(wire, 0);
  {
    Application application(&fabric);
    while (!input.empty() && !application.engine().ended()) {
      const std::string_view frame = take_frame(input);
      if (wire.ends[0].fenced || (frame.size() > 3 && frame[3] >= static_cast<char>(FrameType::resume))) {
        feed_stream(application.engine(), frame);
      } else {
        wire.signal(0, FabricEvent::Kind::received, std::string(frame));
      }
      while (!wire.ends[0].posted.empty()) {
        wire.carry(0);
        wire.complete(0);
      }
      application.engine().poll_fabric();
      application.advance();
    }
  }
  if (!wire.ends[0].regions.empty()) std::abort();
}

}  // namespace
}  // namespace verbena::transfer

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace verbena::transfer;
  namespace probe = verbena::probe;
  const Bytes bytes = std::as_bytes(std::span(data, size));
  decode_as_each<Hello, Proposal, Offer, Verdict, Abort, probe::Call, probe::Reply, probe::Description,
                 probe::FileOffer, probe::RemoteProbe, probe::PortNames, probe::Measurement>(bytes);
  fuzz_stream(text_of(bytes));
  fuzz_fabric(text_of(bytes));
  return 0;
}
