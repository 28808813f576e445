#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <string>
#include <variant>

#include "base/error.hpp"
#include "base/worker.hpp"
#include "http/messages.hpp"

namespace verbena {

// A reply, or the work that makes one off the server's thread.
using HttpOutcome = std::variant<HttpReply, std::function<HttpReply()>>;

// Who sent a request. Valid only during the handler's call.
struct HttpCaller {
  std::string_view authorization;
  bool is_private = false;  // over TLS or loopback
  // Asks the kernel. It fails for a caller beyond loopback, and for one that says it is a proxy.
  std::function<Result<uid_t>()> local_user;
};

// Gets each well-formed GET or HEAD. It must not block.
using HttpHandler = std::function<HttpOutcome(HttpRequest request, const HttpCaller& caller)>;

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
