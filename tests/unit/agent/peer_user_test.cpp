#include "os/peer_user.hpp"

#include <gtest/gtest.h>
#include <poll.h>

#include "os/socket.hpp"

namespace verbena::test {
namespace {

// The kernel gives a socket that nobody holds any more to root.
TEST(PeerUsers, AreKnownOnlyWhileTheyHoldTheirSocket) {
  const Fd listener = listen_tcp(SocketAddress::parse("127.0.0.1").value()).value();
  Fd client = start_connect(local_address(listener.get()).value()).value();
  pollfd waiting{listener.get(), POLLIN, 0};
  ASSERT_EQ(poll(&waiting, 1, 60'000), 1);
  const Fd server(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
  EXPECT_EQ(peer_user(server.get()), geteuid());
  shutdown(client.get(), SHUT_WR);
  EXPECT_EQ(peer_user(server.get()), geteuid());
  client.reset();
  EXPECT_FALSE(peer_user(server.get()));
}

}  // namespace
}  // namespace verbena::test
