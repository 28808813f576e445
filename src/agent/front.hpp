#pragma once

#include <memory>
#include <string>

#include "agent/http/listener.hpp"
#include "agent/routes.hpp"
#include "collect/source.hpp"

namespace verbena {

struct AgentConfig;

using Board = Latest<Bulletin>;

// The agent's listener and the server on it.
class Front {
 public:
  // The front that `config` asks for, not yet serving unless it is `current` itself. It shares the socket of
  // `current` where it can, so that a new certificate refuses no connection.
  static Result<std::shared_ptr<Front>> make(const AgentConfig& config, const std::shared_ptr<Front>& current,
                                             std::shared_ptr<const Board> board);

  // The board must have a bulletin.
  void start() { server_->start(); }
  void stop(MonoTime deadline);
  std::string url() const;
  bool on_loopback() const { return asked_.is_loopback(); }
  bool has_tls() const { return !tls_.certificate.empty(); }

 private:
  ListenAddress asked_;
  TlsIdentity tls_;
  std::shared_ptr<const HttpListener> listener_;
  std::unique_ptr<HttpServer> server_;
};

Result<HttpAccess> read_http_access(const AgentConfig& config);

}  // namespace verbena
