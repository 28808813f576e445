#include <gmock/gmock.h>

#include "os/files.hpp"
#include "transfer/protocol/engine.hpp"
#include "unit/transfer/connected_pair.hpp"

namespace verbena::transfer {
namespace {

using enum FrameType;

std::string frame_of(Frame frame, std::string_view body = {}) { return encode_frame(frame, body); }

std::string with_byte(std::string bytes, std::size_t index, unsigned char value) {
  bytes.at(index) = static_cast<char>(value);
  return bytes;
}

std::string many_eager(std::uint64_t count, std::size_t size) {
  std::string bytes;
  for (std::uint64_t i = 1; i <= count; ++i) bytes += frame_of({eager, i}, std::string(size, 'x'));
  return bytes;
}

// An engine that has announced message 0, and has asked for the peer's message 0. Each is of 100,000 bytes.
struct BusyEngine {
  explicit BusyEngine(bool with_fabric)
      : fabric(with_fabric ? std::make_unique<FakeFabric>(wire, 0) : nullptr),
        engine({}, fabric ? RailPlan{{{fabric.get(), {1024, 4, 2}}}} : RailPlan()) {
    if (fabric) bring_up(engine, wire);
    engine.send(bytes_of(buffer), kNever);
    receive = engine.receive(writable(buffer), kNever);
    take(frame_of({announce, 0, 0, buffer.size()}));
    engine.advance({});
    drain_stream(engine);
  }

  void take(const std::string& bytes) {
    if (!fabric) return feed_stream(engine, bytes);
    wire.signal(0, FabricEvent::Kind::received, bytes);
    engine.poll_rails();
  }

  void expect_refusal(const std::string& words) {
    ASSERT_FALSE(engine.pending(receive)) << words;
    const Result<std::size_t> result = engine.take(receive);
    ASSERT_EQ(code_of(result), "protocol");
    EXPECT_THAT(result.error().message, testing::HasSubstr(words));
    EXPECT_THAT(drain_stream(engine), testing::HasSubstr(words)) << "the peer is told";
    EXPECT_TRUE(wire.ends[0].regions.empty());
  }

  FakeWire wire;
  std::string buffer = std::string(100'000, '\0');
  std::unique_ptr<FakeFabric> fabric;
  Engine engine;
  Request receive{};
};

TEST(BadFrames, OverTcpEachEndsTheConnectionWithItsCause) {
  const std::string receipt = encode(Receipt{});
  const std::vector<std::pair<std::string, std::string>> cases{
      {"G", "does not speak"},
      {with_byte(frame_of({flush}), 2, 1),
       "version 1 of verbena's protocol, and this program version 2: upgrade verbena on the peer"},
      {with_byte(frame_of({flush}), 3, 99), "unknown frame type 99"},
      {with_byte(frame_of({flush}), 6, 1), "out of range"},
      {with_byte(frame_of({eager, 1}), 11, 1), "oversized EAGER"},
      {frame_of({announce, 1, 0, 0}), "out of range"},
      {frame_of({pull, 0, UINT64_MAX, 2}), "out of range"},
      {frame_of({data, 0, 0, 5}, "four"), "out of range"},
      {frame_of({eager, 0}), "repeated or out of order"},
      {frame_of({eager, 2}), "repeated or out of order"},
      {many_eager(kWindowMessages, 0), "window"},
      {many_eager(33, kMaxEagerBytes), "window"},
      {frame_of({data, 0, 1, 1}, "x"), "not asked for"},
      {frame_of({data, 0, 0, 1}, "x") + frame_of({data, 0, 0, 1}, "x"), "repeated"},
      {frame_of({data, 0, 0, 100'001}, std::string(100'001, 'x')), "not asked for"},
      {frame_of({pull, 1, 0, 1}), "names no announced message"},
      {frame_of({pull, 0, 0, 100'001}), "out of range"},
      {frame_of({pull, 0, 0, 9}) + frame_of({pull, 0, 0, 9}), "repeated"},
      {frame_of({put, 0, 0, 9}, encode(RemoteBuffer{})), "PUT is not allowed"},
      {frame_of({ack}, encode(Receipt{1, {.tcp = 100'000}})), "was not sent"},
      {frame_of({ack}, encode(Receipt{2})), "was not sent"},
      {frame_of({ack}, encode(Receipt{0, {.tcp = 1}})), "not the bytes sent"},
      {frame_of({ack}, receipt + "x"), "malformed ACK"},
      {frame_of({flush, 2}), "FLUSH"},
      {frame_of({.type = flush, .message = 1, .credits = 1}), "credits"},
      {frame_of({notice}, "\x09"), "malformed NOTICE"},
      {frame_of({lost}, encode(Loss{})), "LOST names no rail"},
      {frame_of({FrameType::join}, encode(Join{})), "JOIN names no rail"},
      {frame_of({FrameType::join}), "malformed JOIN"},
      {frame_of({greeting}), "GREETING is not allowed"},
      {frame_of({FrameType::close, 0}, receipt), "CLOSE"},
      {frame_of({FrameType::close, 1}, receipt) + frame_of({FrameType::close, 1}, receipt),
       "CLOSE is repeated"},
      {frame_of({hello}, encode(Hello{})), "HELLO is not allowed"},
  };
  for (const auto& [bytes, words] : cases) {
    BusyEngine busy(false);
    busy.take(bytes);
    busy.expect_refusal(words);
  }
}

TEST(BadFrames, OverTheQueuePairEachEndsTheConnectionWithItsCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"Vb", "shorter than a header"},
      {frame_of({eager, 1}, "abc") + "d", "malformed EAGER"},
      {frame_of({.type = credit, .credits = 9}), "more credits"},
      {frame_of({fin, 0, 0, 99'999}, encode(WriteStatus::written)), "not asked for"},
      {frame_of({fin, 0, 0, 100'000}, "\x02"), "malformed FIN"},
      {frame_of({data, 0, 0, 1}, "x"), "not asked for"},
      {frame_of({put, 0, 0, 100'001}, encode(RemoteBuffer{})), "out of range"},
      {frame_of({FrameType::join}, encode(Join{})), "JOIN is not allowed"},
      {frame_of({greeting}), "GREETING is repeated"},
      {frame_of({ack}, encode(Receipt{.rail_bytes = {1}})), "not the bytes sent"},
  };
  for (const auto& [bytes, words] : cases) {
    BusyEngine busy(true);
    busy.take(bytes);
    busy.expect_refusal(words);
  }
}

TEST(BadFrames, ARailThatIsUpCannotBeJoinedAgain) {
  BusyEngine busy(true);
  feed_stream(busy.engine, frame_of({FrameType::join}, encode(Join{.generation = 1})));
  busy.expect_refusal("JOIN is repeated");
}

TEST(BadFrames, AReceiverCannotAskForMoreAndMore) {
  BusyEngine busy(false);
  for (std::uint64_t i = 0; i <= kMaxFragments; ++i) busy.take(frame_of({pull, 0, i, 1}));
  busy.expect_refusal("too many fragments");
}

TEST(Failover, AsksOnlyForWhatALostRailStillOwed) {
  FakeWire wire;
  FakeFabric fabric(wire, 0);
  wire.ends[0].geometry = {1024, 8, 8};
  std::string buffer(3 * 4096, '\0');
  Engine engine({.fragment_bytes = 4096}, {{{&fabric, {1024, 8, 8}}}});
  bring_up(engine, wire);
  const Request request = engine.receive(writable(buffer), kNever);
  const std::string written = encode(WriteStatus::written);
  for (const std::string& frame :
       {frame_of({announce, 0, 0, buffer.size()}), frame_of({fin, 0, 0, 4096}, written),
        frame_of({fin, 0, 8192, 4096}, written)}) {
    wire.signal(0, FabricEvent::Kind::received, frame);
    engine.poll_rails();
    engine.advance({});
  }
  feed_stream(engine, frame_of({lost}, encode(Loss{.cause = {.reason = Reason::link}})));
  engine.advance({});
  EXPECT_THAT(drain_stream(engine), testing::HasSubstr(frame_of({pull, 0, 4096, 4096})));
  feed_stream(engine, frame_of({data, 0, 4096, 4096}, std::string(4096, 'x')));
  ASSERT_OK(engine.take(request));
  EXPECT_EQ(engine.statistics().received, (ByteCounts{.rdma = 8192, .tcp = 4096}));
}

// The sample is what a sender of version 2 writes for a small message, a large one, and close().
TEST(WireFormat, Version2IsStillReadAndWritten) {
  const std::string sample = read_file(VERBENA_TEST_DATA "/transfer/stream-v2.bin", 4096).value();
  const std::string large(100, 'x');
  Engine sender({.eager_bytes = 16}, {});
  Engine receiver({}, {});
  std::string first(5, '\0');
  std::string second(100, '\0');
  sender.send(bytes_of("hello"), kNever);
  sender.send(bytes_of(large), kNever);
  receiver.receive(writable(first), kNever);
  receiver.receive(writable(second), kNever);
  std::string written;
  for (int turn = 0; turn < 3; ++turn) {
    if (turn == 2) sender.close(kNever);
    sender.advance({});
    const std::size_t from = written.size();
    written += drain_stream(sender);
    for (const char byte : sample.substr(from, written.size() - from)) feed_stream(receiver, {&byte, 1});
    receiver.advance({});
    feed_stream(sender, drain_stream(receiver));
  }
  EXPECT_EQ(written, sample);
  EXPECT_EQ(first + second, "hello" + large);
  EXPECT_TRUE(receiver.ended());
}

}  // namespace
}  // namespace verbena::transfer
