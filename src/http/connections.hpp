#pragma once

#include <cstddef>
#include <cstdint>
#include <list>

#include "base/time.hpp"

namespace verbena {

// The open connections, and when each must be cut off. libmicrohttpd has only an idle timeout, which a client
// that sends a byte now and then never reaches, and at its connection limit it turns away the newcomers.
class HttpConnections {
 public:
  // Beyond this many, the least useful connection makes way for each new one.
  static constexpr std::size_t kMost = 128;
  static constexpr Duration kRequestTime = std::chrono::seconds(10);
  static constexpr Duration kReplyTime = std::chrono::seconds(60);
  // Longer than the usual scrape intervals, so that a scraper keeps its connection.
  static constexpr Duration kIdleTime = std::chrono::seconds(75);

  enum class Phase : std::uint8_t { first_request, idle, replying, cut_off };
  struct Client {
    int socket = -1;
    Phase phase = Phase::first_request;
    MonoTime deadline;
  };

  // The entry lives until it is removed.
  Client& add(int socket, MonoTime now);
  void remove(const Client& client);
  static void enter(Client& client, Phase phase, MonoTime now);
  // Cuts off those that are late, and gives the next deadline.
  MonoTime sweep(MonoTime now);

 private:
  std::list<Client> clients_;
};

}  // namespace verbena
