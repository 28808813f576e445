// One suite for every transport. The lab sets VERBENA_RDMA_ADDRESS, to run it over verbs.
#include <gmock/gmock.h>
#include <sys/mman.h>

#include <filesystem>
#include <thread>

#include "unit/transfer/connected_pair.hpp"

namespace verbena::transfer {
namespace {

constexpr std::size_t kLargeBytes = (std::size_t{2} << 20) + 12345;

class EveryTransport : public testing::TestWithParam<std::string>, protected ConnectedPair {
 protected:
  void SetUp() override { open({}); }
  void TearDown() override {
    client.reset();
    server.reset();
    EXPECT_THAT(wire.misuse, testing::IsEmpty());
  }

  static bool over_tcp() { return GetParam().starts_with("tcp"); }

  void open(Options options) {
    if (GetParam() == "fake") return connect_fake(options);
    const char* address = over_tcp() ? "127.0.0.1" : std::getenv("VERBENA_RDMA_ADDRESS");
    if (address == nullptr) GTEST_SKIP() << "VERBENA_RDMA_ADDRESS is not set";
    options.transport = over_tcp() ? Transport::tcp : Transport::verbs;
    options.zero_copy = GetParam() == "tcp_zero_copy";
    connect_real(address, options);
  }

  void reopen(const Options& options) {
    TearDown();
    wire.ends = {};
    open(options);
  }
};

TEST_P(EveryTransport, MessagesOfAnySizeArriveWhole) {
  std::uint64_t total = 0;
  for (const std::size_t size :
       std::initializer_list<std::size_t>{0, 1, 60, 61, 92, 93, 16348, 16349, 32768, 32769, kLargeBytes}) {
    move_message(bytes_of(patterned(size)));
    total += size;
  }
  const Statistics statistics = client->statistics();
  EXPECT_EQ(statistics.sent, server->statistics().received);
  EXPECT_EQ(statistics.sent.total(), total);
  EXPECT_GE(over_tcp() ? statistics.sent.tcp : statistics.sent.rdma, kLargeBytes);
  EXPECT_THAT(statistics.downgrades, testing::IsEmpty());
}

TEST_P(EveryTransport, AsynchronousMessagesKeepTheirOrderInBothDirections) {
  const auto exchange = [](Connection& connection) {
    std::vector<std::string> messages;
    std::vector<std::string> buffers(12, std::string(100'000, '\0'));
    std::vector<Request> requests;
    for (unsigned i = 0; i < 12; ++i) messages.push_back(patterned(i % 3 == 0 ? 70'000 + i : 10 * i, i));
    for (const std::string& message : messages)
      requests.push_back(connection.start_send(bytes_of(message), generous()));
    for (std::string& buffer : buffers)
      requests.push_back(connection.start_receive(writable(buffer), generous()));
    for (std::size_t i = requests.size(); i-- > 0;) {
      const Result<std::size_t> size = connection.wait(requests[i]);
      ASSERT_OK(size);
      EXPECT_TRUE(i < 12 || buffers[i - 12].substr(0, *size) == messages[i - 12]) << i;
    }
    ASSERT_OK(connection.close(generous()));
  };
  const std::jthread other(exchange, std::ref(*server));
  exchange(*client);
}

TEST_P(EveryTransport, MoreSmallMessagesThanTheWindowAllArrive) {
  constexpr std::uint64_t kCount = kWindowMessages + 100;
  const std::jthread sender([this] {
    for (std::uint64_t i = 0; i < kCount; ++i)
      ASSERT_OK(client->send(std::as_bytes(std::span(&i, 1)), generous()));
    ASSERT_OK(client->close(generous()));
  });
  for (std::uint64_t i = 0, got = 0; i < kCount; ++i) {
    ASSERT_OK(server->receive(std::as_writable_bytes(std::span(&got, 1)), generous()));
    ASSERT_EQ(got, i);
  }
  EXPECT_EQ(code_of(server->receive({}, generous())), "closed");
  EXPECT_EQ(code_of(server->send({}, generous())), "closed");
}

TEST_P(EveryTransport, AMessageThatDoesNotFitStaysQueued) {
  std::string buffer(5, '\0');
  ASSERT_OK(client->send(bytes_of("hello"), generous()));
  EXPECT_EQ(code_of(server->receive(writable(buffer).first(4), generous())), "too_large");
  EXPECT_EQ(*server->next_size(generous()), 5U);
  ASSERT_OK(server->receive(writable(buffer), generous()));
  EXPECT_EQ(buffer, "hello");
}

TEST_P(EveryTransport, AReceiveThatTimesOutOrIsCancelledHarmsNothing) {
  std::string buffer(8, '\0');
  EXPECT_EQ(code_of(server->receive(writable(buffer), soon())), "timed_out");
  const Request request = server->start_receive(writable(buffer));
  EXPECT_FALSE(server->done(request));
  server->cancel(request);
  EXPECT_TRUE(server->done(request));
  EXPECT_EQ(code_of(server->wait(request)), "cancelled");
  EXPECT_EQ(code_of(server->wait(request)), "invalid_argument");
  move_message(bytes_of(patterned(100'000)));
}

TEST_P(EveryTransport, ASendThatNobodyReceivesFailsByItsDeadline) {
  EXPECT_EQ(code_of(client->send(bytes_of(patterned(100'000)), soon())), "timed_out");
}

TEST_P(EveryTransport, CancellingAMessageThatHasBegunEndsTheConnection) {
  std::string buffer = patterned(100'000);
  const Request request = client->start_send(bytes_of(buffer));
  client->cancel(request);
  EXPECT_EQ(code_of(client->wait(request)), "cancelled");
  EXPECT_EQ(code_of(client->send({})), "cancelled");
  EXPECT_EQ(code_of(server->receive(writable(buffer), generous())), "aborted");
}

TEST_P(EveryTransport, AFlushThatIsNeverAnsweredHasAnUnknownOutcome) {
  ASSERT_OK(client->send(bytes_of("hello"), generous()));
  server.reset();
  const Result<> flushed = client->flush(generous());
  EXPECT_EQ(code_of(flushed), "outcome_unknown");
}

TEST_P(EveryTransport, AbortGivesThePeerItsReason) {
  server->abort("the disk is full");
  const auto result = client->receive({}, generous());
  ASSERT_EQ(code_of(result), "aborted");
  EXPECT_THAT(result.error().message, testing::HasSubstr("the disk is full"));
}

TEST_P(EveryTransport, APeerThatVanishesIsReported) {
  server.reset();
  EXPECT_EQ(code_of(client->receive({}, generous())), "peer_lost");
}

TEST_P(EveryTransport, AnotherThreadCanCancelABlockingCall) {
  const Canceller canceller;
  reopen({.canceller = canceller});
  auto waiting = std::async(std::launch::async, [this] { return server->receive({}, generous()); });
  EXPECT_EQ(waiting.wait_for(std::chrono::milliseconds(10)), std::future_status::timeout);
  canceller.cancel();
  EXPECT_EQ(code_of(waiting.get()), "cancelled");
}

TEST_P(EveryTransport, ASilentPeerMeetsTheIdleTimeout) {
  reopen({.idle_timeout = std::chrono::milliseconds(20)});
  const auto result = server->receive({}, generous());
  ASSERT_EQ(code_of(result), "timed_out");
  EXPECT_THAT(result.error().message, testing::HasSubstr("nothing moved for 20ms"));
}

TEST_P(EveryTransport, RegisteredBuffersAreUsedAndCannotBeTakenAwayInUse) {
  const std::string message = patterned(kLargeBytes);
  std::string buffer(kLargeBytes, '\0');
  ASSERT_OK(client->register_send_buffer(bytes_of(message)));
  ASSERT_OK(server->register_buffer(writable(buffer)));
  const Request send = client->start_send(bytes_of(message), generous());
  EXPECT_EQ(code_of(client->unregister_buffer(bytes_of(message))), "invalid_argument");
  const Request receive = server->start_receive(writable(buffer), generous());
  while (!(static_cast<int>(client->done(send)) & static_cast<int>(server->done(receive))))
    std::this_thread::yield();
  ASSERT_OK(client->wait(send));
  ASSERT_OK(server->wait(receive));
  EXPECT_TRUE(buffer == message);
  ASSERT_OK(client->unregister_buffer(bytes_of(message)));
  ASSERT_OK(server->unregister_buffer(bytes_of(buffer)));
  EXPECT_EQ(wire.ends[0].registrations + wire.ends[1].registrations, GetParam() == "fake" ? 2U : 0U);
}

// Whether such memory can be pinned depends on the kernel. It must arrive either way.
TEST_P(EveryTransport, AReadOnlyFileMappingCanBeSent) {
  constexpr std::size_t kBytes = 200'000;
  const std::unique_ptr<FILE, int (*)(FILE*)> file(tmpfile(), fclose);
  ASSERT_EQ(write(fileno(file.get()), patterned(kBytes).data(), kBytes), static_cast<ssize_t>(kBytes));
  void* mapping = mmap(nullptr, kBytes, PROT_READ, MAP_SHARED, fileno(file.get()), 0);
  ASSERT_NE(mapping, MAP_FAILED);
  move_message({static_cast<const std::byte*>(mapping), kBytes});
  munmap(mapping, kBytes);
  for (const Downgrade& downgrade : client->statistics().downgrades)
    EXPECT_EQ(downgrade.reason, Reason::unpinnable);
}

TEST_P(EveryTransport, NoDescriptorIsLeft) {
  const auto count = [] { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); };
  const auto before = count();
  reopen({});
  EXPECT_EQ(count(), before);
}

INSTANTIATE_TEST_SUITE_P(, EveryTransport, testing::Values("fake", "tcp", "tcp_zero_copy", "verbs"),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace verbena::transfer
