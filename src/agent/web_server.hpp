#pragma once

#include <memory>
#include <string>

#include "agent/routes.hpp"
#include "collect/source.hpp"
#include "http/listener.hpp"

namespace verbena {

struct AgentConfig;

using LatestPublished = Latest<Published>;

// The agent's listener and the server on it.
class WebServer {
 public:
  // The server that `config` asks for, not yet serving unless it is `current` itself. It shares the socket of
  // `current` where it can, so that a new certificate refuses no connection.
  static Result<std::shared_ptr<WebServer>> make(const AgentConfig& config,
                                                 const std::shared_ptr<WebServer>& current,
                                                 std::shared_ptr<const LatestPublished> latest);

  // The latest must have a published.
  void start() { http_->start(); }
  void stop(MonoTime deadline);
  std::string url() const;
  bool on_loopback() const { return asked_.is_loopback(); }
  bool has_tls() const { return !tls_.certificate.empty(); }

 private:
  ListenAddress asked_;
  TlsIdentity tls_;
  std::shared_ptr<const HttpListener> listener_;
  std::unique_ptr<HttpServer> http_;
};

}  // namespace verbena
