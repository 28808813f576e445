#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/time.hpp"
#include "verbena/transfer.hpp"

namespace verbena::probe {

struct ServerOptions {
  std::string listen = "127.0.0.1:0";         // port 0 takes a free one; beyond loopback needs a key
  transfer::Options options;                  // the key, the transport, and the rails that it may use
  std::string folder;                         // where files go, which needs a key; empty for probes only
  std::vector<std::string> off_fabric_ports;  // which are no rails
  // A client that moves nothing for this long is dropped.
  Duration timeout = std::chrono::seconds(30);
  bool allow_plaintext = false;  // for files
  unsigned max_clients = 32;
  std::uint64_t max_probe_bytes = std::uint64_t{256} << 20;  // what one client can make it allocate
  // Gets a line for each file, probe and failure, one call at a time. The text may come from a client.
  std::function<void(const std::string&)> log;
};

// `verbena serve`, on threads of its own: one that listens, and one for each client.
class Server {
 public:
  static Result<std::unique_ptr<Server>> start(ServerOptions options);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  // Ends every client's connection and joins the threads.
  ~Server();

  // ADDRESS:PORT
  const std::string& address() const;
  std::uint16_t port() const;

 private:
  struct State;
  explicit Server(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace verbena::probe
