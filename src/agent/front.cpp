#include "agent/front.hpp"

#include "agent/token.hpp"
#include "base/text.hpp"
#include "config/config.hpp"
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

Result<std::shared_ptr<Front>> Front::make(const AgentConfig& config, const std::shared_ptr<Front>& current,
                                           std::shared_ptr<const Board> board) {
  auto front = std::make_shared<Front>();
  VERBENA_ASSIGN(front->asked_, parse_listen_address(config.listen));
  VERBENA_ASSIGN(front->tls_, read_tls_identity(config));
  if (current && current->asked_ == front->asked_) {
    if (current->tls_ == front->tls_) return current;
    front->listener_ = current->listener_;
  } else {
    VERBENA_ASSIGN(HttpListener listener, open_http_listener(front->asked_));
    front->listener_ = std::make_shared<HttpListener>(std::move(listener));
  }
  auto handler = [from = std::move(board), local = front->on_loopback()](HttpRequest request,
                                                                         std::string_view authorization) {
    return route_request(from->get(), std::move(request), authorization, local, mono_now());
  };
  VERBENA_ASSIGN(front->server_,
                 HttpServer::make(front->listener_->socket.get(), front->tls_, std::move(handler)));
  return front;
}

void Front::stop(MonoTime deadline) {
  listener_.reset();
  server_->stop(deadline);
}

std::string Front::url() const { return (has_tls() ? "https://" : "http://") + listener_->address.text(); }

}  // namespace verbena
