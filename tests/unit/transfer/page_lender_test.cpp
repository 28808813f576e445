#include "transfer/tcp/page_lender.hpp"

#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <csignal>

#include "unit/transfer/connected_pair.hpp"

namespace verbena::transfer {
namespace {

class LentPages : public testing::Test {
 protected:
  void SetUp() override {
    std::array<int, 2> ends{};
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), 0);
    near = Fd(ends[0]);
    far = Fd(ends[1]);
  }

  std::string arrived() const {
    std::string bytes(body.size(), '\0');
    bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(0, read(far.get(), bytes.data(), bytes.size()))));
    return bytes;
  }

  std::string body = patterned(2 * kMaxEagerBytes);
  PageLender lender{true};
  Fd near;
  Fd far;
};

TEST_F(LentPages, AreReadWhenThePeerReadsThem) {
  lender.take(bytes_of(body));
  ASSERT_EQ(lender.held_bytes(), body.size());
  ASSERT_EQ(lender.send(near.get(), 100), 100);
  EXPECT_EQ(lender.held_bytes(), body.size() - 100);
  body[50] ^= 1;
  EXPECT_EQ(arrived(), body.substr(0, 100));
}

TEST_F(LentPages, AreNeverThoseOfAnEagerMessage) {
  lender.take(bytes_of(body).first(kMaxEagerBytes));
  EXPECT_EQ(lender.held_bytes(), 0U);
  EXPECT_TRUE(lender.wants(bytes_of(body)));
  EXPECT_FALSE(PageLender(false).wants(bytes_of(body)));
}

TEST_F(LentPages, RaiseNoSignalWhenThePeerIsGone) {
  const auto handler = std::signal(SIGPIPE, SIG_DFL);
  far = Fd();
  lender.take(bytes_of(body));
  EXPECT_EQ(lender.send(near.get(), body.size()), -1);
  EXPECT_EQ(errno, EPIPE);
  static_cast<void>(std::signal(SIGPIPE, handler));
}

TEST_F(LentPages, GiveWayToCopiesWhenNoDescriptorIsLeft) {
  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &before), 0);
  const Bytes bytes = bytes_of(body);
  const rlimit none{0, before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
  lender.take(bytes);
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &before), 0);
  EXPECT_EQ(lender.held_bytes(), 0U);
  EXPECT_FALSE(lender.wants(bytes));
}

class ZeroCopy : public testing::Test, protected ConnectedPair {
 protected:
  void SetUp() override { connect_real("127.0.0.1", {.transport = Transport::tcp, .zero_copy = true}); }
};

TEST_F(ZeroCopy, ABufferCanBeRewrittenAsSoonAsItsSendHasSucceeded) {
  constexpr unsigned kMessages = 12;
  const auto message = [](unsigned i) { return patterned((std::size_t{4} << 20) >> (i % 9), i); };
  auto sending = std::async(std::launch::async, [&] {
    std::string buffer = message(0);
    for (unsigned i = 0; i < kMessages; ++i) {
      buffer.replace(0, buffer.size(), message(i));
      ASSERT_OK(client->send(bytes_of(buffer), generous()));
      std::ranges::fill(buffer, '!');
    }
  });
  std::string buffer = message(0);
  for (unsigned i = 0; i < kMessages; ++i) {
    const Result<std::size_t> size = server->receive(writable(buffer), generous());
    ASSERT_OK(size);
    EXPECT_TRUE(buffer.substr(0, *size) == message(i)) << i;
  }
  answer_until(sending);
}

TEST_F(ZeroCopy, ThePeerLearnsOfASendThatIsCancelledAndUnmappedHalfWay) {
  constexpr std::size_t kBytes = std::size_t{64} << 20;
  const auto map = [] {
    return static_cast<std::byte*>(
        mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  };
  const std::span source(map(), kBytes);
  const std::span target(map(), kBytes);
  source[0] = std::byte{1};
  const Request receive = server->start_receive(target, generous());
  const Request send = client->start_send(source, generous());
  while (target[0] != source[0]) ASSERT_FALSE(client->done(send) || server->done(receive));
  client->cancel(send);
  EXPECT_EQ(code_of(client->wait(send)), "cancelled");
  munmap(source.data(), kBytes);
  auto closing = std::async(std::launch::async, [this] { client.reset(); });
  EXPECT_THAT(code_of(server->wait(receive)), testing::AnyOf("aborted", "peer_lost"));
  munmap(target.data(), kBytes);
}

}  // namespace
}  // namespace verbena::transfer
