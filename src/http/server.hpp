#pragma once

#include <functional>
#include <memory>
#include <string>
#include <variant>

#include "base/worker.hpp"
#include "http/messages.hpp"

namespace verbena {

// A reply, or the work that makes one off the server's thread.
using HttpOutcome = std::variant<HttpReply, std::function<HttpReply()>>;
// Gets each well-formed GET or HEAD with its Authorization header. It must not block.
using HttpHandler = std::function<HttpOutcome(HttpRequest request, std::string_view authorization)>;

struct TlsIdentity {
  std::string certificate;  // PEM; empty for plain HTTP
  std::string key;
  bool operator==(const TlsIdentity&) const = default;
};

// Serves HTTP from one thread, whatever the number of clients.
class HttpServer {
 public:
  // It takes a copy of the listening socket, and accepts nothing before start().
  static Result<std::unique_ptr<HttpServer>> make(int listener, TlsIdentity tls, HttpHandler handler);
  ~HttpServer();
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;

  void start();
  // Closes every socket.
  void stop(MonoTime deadline);

 private:
  class Loop;
  explicit HttpServer(std::shared_ptr<Loop> loop) : loop_(std::move(loop)) {}

  std::shared_ptr<Loop> loop_;
  Worker worker_;
};

}  // namespace verbena
