#include "http/server.hpp"

#include <fcntl.h>
#include <microhttpd.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <map>

#include "base/text.hpp"
#include "base/units.hpp"
#include "http/connections.hpp"
#include "http/slow_replies.hpp"
#include "os/peer_user.hpp"
#include "os/socket.hpp"

namespace verbena {
namespace {

// The request line and the headers must fit.
constexpr std::size_t kConnectionMemory = 16 * kKiB;

std::string_view header_of(MHD_Connection* connection, const char* name) {
  const char* value = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
  return value == nullptr ? "" : value;
}

// Answered before the body, after which the library closes the connection and so never reads it.
std::optional<HttpReply> refusal(MHD_Connection* connection, std::string_view method) {
  if (method != "GET" && method != "HEAD") return error_reply(405, "only GET and HEAD are served");
  const std::string_view length = trim(header_of(connection, "Content-Length"));
  if ((!length.empty() && length != "0") || !header_of(connection, "Transfer-Encoding").empty()) {
    return error_reply(413, "a request may have no body");
  }
  return std::nullopt;
}

HttpRequest request_of(MHD_Connection* connection, const char* path) {
  HttpRequest request{.path = path};
  const auto add = [](void* into, MHD_ValueKind /*kind*/, const char* name, const char* value) {
    static_cast<HttpRequest*>(into)->query[name] = value == nullptr ? "" : value;
    return MHD_YES;
  };
  MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add, &request);
  return request;
}

HttpCaller caller_of(MHD_Connection* connection, bool has_tls) {
  const int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
  const auto peer = peer_address(socket);
  const bool on_loopback = peer && peer->is_loopback();
  const auto local_user = [connection, socket, on_loopback]() -> Result<uid_t> {
    constexpr std::array kProxyHeaders{"Forwarded", "Via", "X-Forwarded-For", "X-Real-IP"};
    if (!on_loopback) return fail(Cause::denied, "this request is from beyond loopback");
    if (std::ranges::any_of(kProxyHeaders,
                            [&](const char* name) { return !header_of(connection, name).empty(); }))
      return fail(Cause::denied, "this request came through a proxy");
    return peer_user(socket).map_error(
        [](const Error& error) { return error.within("the caller is unknown"); });
  };
  return {header_of(connection, "Authorization"), has_tls || on_loopback, local_user};
}

MHD_Result send_reply(MHD_Connection* connection, HttpReply reply) {
  auto* body = new std::string(std::move(reply.body));
  const auto release = [](void* text) { delete static_cast<std::string*>(text); };
  MHD_Response* response =
      MHD_create_response_from_buffer_with_free_callback_cls(body->size(), body->data(), release, body);
  if (response == nullptr) {
    release(body);
    return MHD_NO;
  }
  MHD_add_response_header(response, "Content-Type", reply.content_type.c_str());
  MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
  if (reply.status == 401) MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
  if (reply.status == 405) MHD_add_response_header(response, "Allow", "GET, HEAD");
  const MHD_Result queued = MHD_queue_response(connection, reply.status, response);
  MHD_destroy_response(response);
  return queued;
}

void enter_phase(MHD_Connection* connection, HttpConnections::Phase phase) {
  void* client = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
  HttpConnections::enter(*static_cast<HttpConnections::Client*>(client), phase, mono_now());
}

}  // namespace

// All but wake_to_stop runs on the server's thread.
class HttpServer::Loop {
 public:
  Loop(TlsIdentity tls, HttpHandler handler) : tls_(std::move(tls)), handler_(std::move(handler)) {}
  ~Loop() { close(); }
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;

  Result<> open(int listener) {
    Fd copy(fcntl(listener, F_DUPFD_CLOEXEC, 0));
    if (!copy || !*bell_) return fail_errno("the HTTP server");
    const bool secure = !tls_.certificate.empty();
    std::array<MHD_OptionItem, 3> tls_options{{{MHD_OPTION_END}}};
    if (secure) {
      tls_options[0] = {MHD_OPTION_HTTPS_MEM_CERT, 0, tls_.certificate.data()};
      tls_options[1] = {MHD_OPTION_HTTPS_MEM_KEY, 0, tls_.key.data()};
    }
    // The library closes the socket, also when it fails to start.
    daemon_ = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (secure ? MHD_USE_TLS : MHD_NO_FLAG), 0, nullptr, nullptr,
        on_request, this, MHD_OPTION_LISTEN_SOCKET, copy.release(), MHD_OPTION_CONNECTION_MEMORY_LIMIT,
        kConnectionMemory, MHD_OPTION_CONNECTION_LIMIT, static_cast<unsigned>(2 * HttpConnections::kMost),
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, this, MHD_OPTION_NOTIFY_COMPLETED, on_completed, this,
        MHD_OPTION_ARRAY, tls_options.data(), MHD_OPTION_END);
    if (daemon_ != nullptr) return {};
    return secure ? invalid("the TLS certificate and key are not a matching pair in PEM form")
                  : fail(Cause::failed, "the HTTP server could not start");
  }

  void run() {
    const int events = MHD_get_daemon_info(daemon_, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    while (!stopping_) {
      std::array<pollfd, 2> watched{{{events, POLLIN}, {bell_->get(), POLLIN}}};
      poll(watched.data(), watched.size(), poll_timeout_ms(next_deadline()));
      if (eventfd_t rings = 0; watched[1].revents != 0 && eventfd_read(bell_->get(), &rings) == 0)
        resume_ready();
      MHD_run(daemon_);
    }
    close();
  }

  void wake_to_stop() {
    stopping_ = true;
    eventfd_write(bell_->get(), 1);
  }

 private:
  static void on_connection(void* loop, MHD_Connection* connection, void** client,
                            MHD_ConnectionNotificationCode code) {
    HttpConnections& clients = static_cast<Loop*>(loop)->clients_;
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
      *client = &clients.add(
          MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd, mono_now());
    } else {
      clients.remove(*static_cast<HttpConnections::Client*>(*client));
    }
  }

  static void on_completed(void* loop, MHD_Connection* connection, void** /*request*/,
                           MHD_RequestTerminationCode /*code*/) {
    static_cast<Loop*>(loop)->ready_.erase(connection);
    enter_phase(connection, HttpConnections::Phase::idle);
  }

  // Called with the headers, again when the request is whole, and once more after it was suspended.
  static MHD_Result on_request(void* loop, MHD_Connection* connection, const char* path, const char* method,
                               const char* /*version*/, const char* /*body*/, std::size_t* /*body_bytes*/,
                               void** request) {
    try {
      if (std::exchange(*request, loop) != nullptr) return static_cast<Loop*>(loop)->answer(connection, path);
      auto refused = refusal(connection, method);
      return refused ? send_reply(connection, std::move(*refused)) : MHD_YES;
    } catch (const std::exception&) {
      return MHD_NO;
    }
  }

  MHD_Result answer(MHD_Connection* connection, const char* path) {
    if (auto made = ready_.extract(connection)) return send_reply(connection, std::move(made.mapped()));
    enter_phase(connection, HttpConnections::Phase::replying);
    HttpOutcome given =
        handler_(request_of(connection, path), caller_of(connection, !tls_.certificate.empty()));
    if (auto* reply = std::get_if<HttpReply>(&given)) return send_reply(connection, std::move(*reply));
    const auto ticket = stopping_ ? std::nullopt : slow_->submit(std::move(std::get<1>(given)));
    if (!ticket) return send_reply(connection, error_reply(503, "too many requests wait; try again"));
    suspended_[*ticket] = connection;
    MHD_suspend_connection(connection);
    return MHD_YES;
  }

  void resume_ready() {
    for (auto& [ticket, reply] : slow_->take_ready()) {
      MHD_Connection* connection = suspended_.extract(ticket).mapped();
      ready_[connection] = std::move(reply);
      MHD_resume_connection(connection);
    }
  }

  MonoTime next_deadline() {
    const MonoTime now = mono_now();
    MonoTime next = std::min(clients_.sweep(now), now + std::chrono::minutes(1));
    if (MHD_UNSIGNED_LONG_LONG wait_ms = 0; MHD_get_timeout(daemon_, &wait_ms) == MHD_YES) {
      next = std::min(next, now + std::chrono::milliseconds(std::min<std::uint64_t>(wait_ms, 1000)));
    }
    return next;
  }

  // The library aborts if it is stopped with a connection suspended.
  void close() {
    if (daemon_ == nullptr) return;
    for (const auto& [ticket, connection] : suspended_) MHD_resume_connection(connection);
    MHD_stop_daemon(std::exchange(daemon_, nullptr));
  }

  TlsIdentity tls_;
  const HttpHandler handler_;
  const std::shared_ptr<Fd> bell_ = std::make_shared<Fd>(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  const std::shared_ptr<SlowReplies> slow_ =
      std::make_shared<SlowReplies>([bell = bell_] { eventfd_write(bell->get(), 1); });
  std::atomic<bool> stopping_ = false;
  MHD_Daemon* daemon_ = nullptr;
  HttpConnections clients_;
  std::map<SlowReplies::Ticket, MHD_Connection*> suspended_;
  std::map<MHD_Connection*, HttpReply> ready_;
};

Result<std::unique_ptr<HttpServer>> HttpServer::make(int listener, TlsIdentity tls, HttpHandler handler) {
  auto loop = std::make_shared<Loop>(std::move(tls), std::move(handler));
  VERBENA_TRY(loop->open(listener));
  return std::unique_ptr<HttpServer>(new HttpServer(std::move(loop)));
}

HttpServer::~HttpServer() { loop_->wake_to_stop(); }

void HttpServer::start() {
  worker_ = Worker([loop = loop_] { loop->run(); });
}

void HttpServer::stop(MonoTime deadline) {
  loop_->wake_to_stop();
  worker_.wait(deadline);
}

}  // namespace verbena
