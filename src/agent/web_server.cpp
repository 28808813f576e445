#include "agent/web_server.hpp"

#include "base/text.hpp"
#include "config/config.hpp"
#include "http/token.hpp"
#include "os/files.hpp"

namespace verbena {
namespace {

Result<std::string> read_pem_file(const std::string& path) {
  VERBENA_ASSIGN(const std::string bytes, read_input_file(path, kMiB));
  auto text = decode_text_file(bytes);
  if (!text || text->find("-----BEGIN ") == std::string::npos) return invalid(path + ": not a PEM file");
  return text;
}

Result<TlsIdentity> read_tls_identity(const AgentConfig& config) {
  if (config.tls_cert_file.empty() != config.tls_key_file.empty()) {
    return invalid("TLS needs both --tls-cert-file and --tls-key-file");
  }
  TlsIdentity tls;
  if (config.tls_cert_file.empty()) return tls;
  VERBENA_ASSIGN(tls.certificate, read_pem_file(config.tls_cert_file));
  VERBENA_ASSIGN(tls.key, read_pem_file(config.tls_key_file));
  return tls;
}

}  // namespace

Result<HttpAccess> read_http_access(const AgentConfig& config) {
  HttpAccess access{.metrics_need_token = config.metrics_need_token};
  if (!config.token_file.empty()) {
    VERBENA_ASSIGN(access.token, read_token_file(config.token_file));
  } else if (config.metrics_need_token) {
    return invalid("metrics_need_token needs a token_file");
  }
  return access;
}

Result<std::shared_ptr<WebServer>> WebServer::make(const AgentConfig& config,
                                                   const std::shared_ptr<WebServer>& current,
                                                   std::shared_ptr<const LatestPublished> latest) {
  auto server = std::make_shared<WebServer>();
  VERBENA_ASSIGN(server->asked_, parse_listen_address(config.listen));
  VERBENA_ASSIGN(server->tls_, read_tls_identity(config));
  if (current && current->asked_ == server->asked_) {
    if (current->tls_ == server->tls_) return current;
    server->listener_ = current->listener_;
  } else {
    VERBENA_ASSIGN(HttpListener listener, open_http_listener(server->asked_));
    server->listener_ = std::make_shared<HttpListener>(std::move(listener));
  }
  auto handler = [from = std::move(latest), local = server->on_loopback()](HttpRequest request,
                                                                           std::string_view authorization) {
    return route_request(from->get(), std::move(request), authorization, local, mono_now());
  };
  VERBENA_ASSIGN(server->http_,
                 HttpServer::make(server->listener_->socket.get(), server->tls_, std::move(handler)));
  return server;
}

void WebServer::stop(MonoTime deadline) {
  listener_.reset();
  http_->stop(deadline);
}

std::string WebServer::url() const {
  return (has_tls() ? "https://" : "http://") + listener_->address.text();
}

}  // namespace verbena
