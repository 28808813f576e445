#pragma once

#include <gtest/gtest.h>
#include <sys/socket.h>

#include <future>

#include "transfer/connection_state.hpp"
#include "unit/transfer/fake_fabric.hpp"

#define ASSERT_OK(result)                              \
  do {                                                 \
    const auto& checked_ = (result);                   \
    ASSERT_TRUE(checked_) << checked_.error().message; \
  } while (false)

namespace verbena::transfer {

inline constexpr const char* kTestKey = "a key of more than sixteen bytes";

// It only bounds a failure.
inline Deadline generous() { return after(std::chrono::seconds(60)); }
inline Deadline soon() { return after(std::chrono::milliseconds(20)); }

template <class T>
std::string_view code_of(const Result<T>& result) {
  return result ? "success" : to_string(result.error().code);
}

inline std::string patterned(std::size_t size, unsigned seed = 0) {
  std::string unit(std::min<std::size_t>(size, 4099), '\0');  // a prime, so that a shifted fragment differs
  for (std::size_t i = 0; i < unit.size(); ++i) unit[i] = static_cast<char>((i * i + seed * 31 + 1) % 251);
  std::string bytes;
  while (bytes.size() < size) bytes.append(unit, 0, size - bytes.size());
  return bytes;
}

inline std::span<std::byte> writable(std::string& text) { return std::as_writable_bytes(std::span(text)); }

struct ConnectedPair {
  FakeWire wire;
  FakeWire second_wire;
  std::optional<Connection> client;
  std::optional<Connection> server;

  void connect_fake(const Options& options, bool two_rails = false) {
    std::array<int, 2> sockets{};
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, sockets.data()), 0);
    std::array<std::unique_ptr<Connection::State>, 2> states;
    for (const int side : {0, 1}) {
      Established made{.socket = Fd(sockets[side]), .plan = {.is_client = side == 0}};
      for (FakeWire* rail : two_rails ? std::vector{&wire, &second_wire} : std::vector{&wire}) {
        rail->automatic = true;
        rail->ends[side].geometry = {16 << 10, 8, 4};
        made.fabrics.push_back(std::make_unique<FakeFabric>(*rail, side));
        made.plan.rails.push_back({made.fabrics.back().get(), rail->ends[side].geometry});
      }
      states[side] = std::make_unique<Connection::State>(options, std::move(made));
    }
    while (states[0]->engine.rails().starting() || states[1]->engine.rails().starting()) {
      for (const auto& state : states) state->step(std::chrono::steady_clock::now());
    }
    client.emplace(std::move(states[0]));
    server.emplace(std::move(states[1]));
  }

  void connect_real(const std::string& host, Options options) {
    options.key = kTestKey;
    options.setup_timeout = std::chrono::seconds(60);
    Result<Listener> listener = listen(host + ":0", options);
    ASSERT_OK(listener);
    auto accepting = std::async(std::launch::async, [&] { return listener->accept(generous()); });
    Result<Connection> connected = connect(listener->address(), options);
    Result<Connection> accepted = accepting.get();
    ASSERT_OK(connected);
    ASSERT_OK(accepted);
    client = std::move(*connected);
    server = std::move(*accepted);
  }

  // Sends it from the client, checks that the server gets it, and flushes.
  void move_message(Bytes message) {
    auto sending = std::async(std::launch::async, [&] {
      Result<> sent = client->send(message, generous());
      return sent ? client->flush(generous()) : sent;
    });
    std::string buffer(message.size(), '\0');
    const Result<std::size_t> size = server->receive(writable(buffer), generous());
    answer_until(sending);
    ASSERT_OK(sending.get());
    ASSERT_OK(size);
    EXPECT_TRUE(buffer == text_of(message)) << "a message of " << message.size() << " bytes differs";
  }

  // The server has to be in a call to answer a flush.
  template <class T>
  void answer_until(const std::future<T>& other) {
    while (other.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
      static_cast<void>(server->next_size(after(std::chrono::milliseconds(1))));
    }
  }
};

}  // namespace verbena::transfer
