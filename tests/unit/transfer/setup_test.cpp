#include <gmock/gmock.h>

#include "transfer/protocol/proof.hpp"
#include "transfer/tcp/setup_stream.hpp"
#include "transfer/tcp/stream.hpp"
#include "unit/transfer/connected_pair.hpp"

namespace verbena::transfer {
namespace {

const std::optional<Canceller> kNoCanceller;

Options over_tcp(std::string key) { return {.key = std::move(key), .transport = Transport::tcp}; }

// Accepts clients on another thread, and keeps the reasons for those that it turns away.
struct Doorman {
  explicit Doorman(Options options) {
    options.canceller = stop;
    listener.emplace(std::move(*listen("127.0.0.1:0", options)));
    listener->on_refusal(
        [this](const std::string&, const Error& error) { refusals.push_back(error.message); });
    accepting = std::async(std::launch::async, [this] {
      while (code_of(listener->accept()) != "cancelled") {
      }
    });
  }
  ~Doorman() { stop.cancel(); }

  SetupStream knock() const { return SetupStream(std::move(*connect_stream(listener->address(), waiter))); }
  std::vector<std::string> finish() {
    stop.cancel();
    accepting.get();
    return refusals;
  }

  Canceller stop;
  Waiter waiter{generous(), kNoCanceller};
  std::optional<Listener> listener;
  std::vector<std::string> refusals;
  std::future<void> accepting;
};

TEST(Keys, MustBeTheSameAtBothEnds) {
  Doorman keyed(over_tcp(kTestKey));
  Doorman open(over_tcp(""));
  EXPECT_EQ(code_of(connect(keyed.listener->address(), over_tcp("another key of sixteen bytes"))), "denied");
  EXPECT_EQ(code_of(connect(keyed.listener->address(), over_tcp(""))), "denied");
  EXPECT_EQ(code_of(connect(open.listener->address(), over_tcp(kTestKey))), "denied");
  EXPECT_EQ(code_of(connect(keyed.listener->address(), over_tcp(kTestKey))), "success");
  EXPECT_EQ(code_of(connect(open.listener->address(), over_tcp(""))), "success");
  EXPECT_THAT(keyed.finish(), testing::ElementsAre("the keys differ", testing::HasSubstr("needs a key")));
}

TEST(Keys, AProofIsGoodForOneConnectionAndOneRole) {
  Doorman doorman(over_tcp(kTestKey));
  const auto prove = [&](const auto& make_proof) {
    SetupStream stream = doorman.knock();
    stream.write(FrameType::hello, encode(Hello{true, {}}));
    const Challenge challenge{{true}, *stream.read<Hello>(FrameType::hello, doorman.waiter)};
    stream.write(FrameType::proof, encode(make_proof(challenge)));
    return code_of(stream.read<Digest>(FrameType::proof, doorman.waiter));
  };
  Digest first{};
  EXPECT_EQ(
      prove([&](const Challenge& fresh) { return first = fresh.digest(kTestKey, Purpose::client_proof); }),
      "success");
  EXPECT_EQ(prove([&](const Challenge&) { return first; }), "denied");
  EXPECT_EQ(prove([](const Challenge& fresh) { return fresh.digest(kTestKey, Purpose::server_proof); }),
            "denied");
}

TEST(Features, UnknownOnesArePassedOverAndNoneCanBeTakenAwayOnThePath) {
  Doorman doorman(over_tcp(kTestKey));
  const auto prove = [&](std::uint64_t offered, std::uint64_t arrived) {
    SetupStream stream = doorman.knock();
    stream.write(FrameType::hello, encode(Hello{true, {}, arrived}));
    const Challenge challenge{{true, {}, offered}, *stream.read<Hello>(FrameType::hello, doorman.waiter)};
    EXPECT_FALSE(challenge.shares(std::uint64_t{1} << 63));
    stream.write(FrameType::proof, encode(challenge.digest(kTestKey, Purpose::client_proof)));
    return code_of(stream.read<Digest>(FrameType::proof, doorman.waiter));
  };
  EXPECT_EQ(prove(UINT64_MAX, UINT64_MAX), "success");
  EXPECT_EQ(prove(0, 0), "success");
  EXPECT_EQ(prove(kOwnFeatures, kSeveralRails), "denied");
}

TEST(Keys, AServerMustProveItToo) {
  const Waiter waiter{generous(), kNoCanceller};
  const Fd socket = listen_tcp(*SocketAddress::parse("127.0.0.1")).value();
  auto client = std::async(std::launch::async,
                           [&] { return connect(local_address(socket.get())->text(), over_tcp(kTestKey)); });
  ASSERT_OK(waiter.wait_for(socket.get(), POLLIN));
  SetupStream stream{Fd(accept4(socket.get(), nullptr, nullptr, SOCK_NONBLOCK))};
  ASSERT_OK(stream.read<Hello>(FrameType::hello, waiter));
  stream.write(FrameType::hello, encode(Hello{true, {}}));
  stream.write(FrameType::proof, encode(*stream.read<Digest>(FrameType::proof, waiter)));
  EXPECT_EQ(code_of(client.get()), "denied");
}

TEST(Listening, SilentClientsKeepNobodyOut) {
  Options options = over_tcp(kTestKey);
  options.max_unauthenticated = 2;
  options.setup_timeout = std::chrono::seconds(60);
  Doorman doorman(options);
  std::array silent{doorman.knock(), doorman.knock()};
  EXPECT_EQ(code_of(connect(doorman.listener->address(), options)), "success");
  EXPECT_THAT(silent[0].read<Hello>(FrameType::hello, doorman.waiter).error().message,
              testing::HasSubstr("too many"));
}

TEST(Listening, ASilentClientIsDroppedByTheDeadline) {
  Options options = over_tcp(kTestKey);
  options.setup_timeout = std::chrono::milliseconds(20);
  const Doorman doorman(options);
  EXPECT_THAT(doorman.knock().read<Hello>(FrameType::hello, doorman.waiter).error().message,
              testing::HasSubstr("not proved in time"));
}

TEST(Listening, NeedsAKeyBeyondLoopbackAndAFreePort) {
  EXPECT_EQ(code_of(listen("0.0.0.0:0")), "invalid_argument");
  EXPECT_EQ(code_of(listen(":0")), "invalid_argument");
  Result<Listener> first = listen("127.0.0.1:0");
  EXPECT_EQ(code_of(listen(first->address())), "unreachable");
  EXPECT_EQ(code_of(first->accept(soon())), "timed_out");
  EXPECT_EQ(code_of(connect(first->address(), {}, soon())), "timed_out");
}

TEST(Connecting, RefusesBadAddressesAndOptions) {
  for (const char* address :
       {"", "127.0.0.1", "127.0.0.1:", "127.0.0.1:65536", "::1:80", ":80", "127.0.0.1:0"}) {
    EXPECT_EQ(code_of(connect(address)), "invalid_argument") << address;
  }
  for (const Options& options :
       {Options{.key = "short"}, Options{.source_address = "gpu001"}, Options{.eager_bytes = 1 << 20},
        Options{.fragment_bytes = 0}, Options{.fragments_in_flight = 17}}) {
    EXPECT_EQ(code_of(listen("127.0.0.1:0", options)), "invalid_argument");
  }
}

TEST(Connecting, WithoutARailGoesOverTcpUnlessThatIsForbidden) {
  const Doorman doorman({});
  const Result<Connection> automatic = connect(doorman.listener->address(), {.device = "absent"});
  ASSERT_OK(automatic);
  ASSERT_EQ(automatic->statistics().downgrades.size(), 1U);
  EXPECT_EQ(automatic->statistics().downgrades[0].reason, Reason::no_device);
  EXPECT_FALSE(automatic->path());
  EXPECT_EQ(
      code_of(connect(doorman.listener->address(), {.transport = Transport::verbs, .device = "absent"})),
      "no_rdma");
}

}  // namespace
}  // namespace verbena::transfer
