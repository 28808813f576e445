#include "http/connections.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <tuple>

namespace verbena {
namespace {

// The library sees the end of the stream, and closes the socket itself.
void cut_off(HttpConnections::Client& client) {
  shutdown(client.socket, SHUT_RDWR);
  client.phase = HttpConnections::Phase::cut_off;
  client.deadline = MonoTime::max();
}

}  // namespace

HttpConnections::Client& HttpConnections::add(int socket, MonoTime now) {
  const auto count_in = [this](Phase phase) {
    return static_cast<std::size_t>(std::ranges::count(clients_, phase, &Client::phase));
  };
  if (clients_.size() - count_in(Phase::cut_off) >= kMost) {
    // The phase with the most connections gives up its oldest, so no kind of client can crowd out another.
    const Phase crowded =
        std::ranges::max({Phase::first_request, Phase::idle, Phase::replying}, {}, count_in);
    cut_off(*std::ranges::min_element(clients_, {}, [&](const Client& client) {
      return std::tuple(client.phase != crowded, client.deadline);
    }));
  }
  return clients_.emplace_back(Client{socket, Phase::first_request, now + kRequestTime});
}

void HttpConnections::remove(const Client& client) {
  clients_.remove_if([&](const Client& each) { return &each == &client; });
}

void HttpConnections::enter(Client& client, Phase phase, MonoTime now) {
  if (client.phase == Phase::cut_off) return;
  client.phase = phase;
  client.deadline = now + (phase == Phase::idle ? kIdleTime : kReplyTime);
}

MonoTime HttpConnections::sweep(MonoTime now) {
  MonoTime next = MonoTime::max();
  for (Client& client : clients_) {
    if (client.deadline <= now) cut_off(client);
    next = std::min(next, client.deadline);
  }
  return next;
}

}  // namespace verbena
