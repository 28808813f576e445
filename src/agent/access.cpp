#include "agent/access.hpp"

#include <unistd.h>

#include "config/config.hpp"
#include "http/token.hpp"

namespace verbena {
namespace {

std::optional<HttpReply> refuse_other_users(const HttpCaller& caller) {
  const Result<uid_t> user = caller.local_user();
  if (user && (*user == 0 || *user == geteuid())) return std::nullopt;
  return error_reply(403, "only root and the agent's own user read the /api routes without a token" +
                              (user ? "" : " (" + user.error().text() + ")") +
                              ": start the agent with --token-file");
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

std::optional<HttpReply> refuse_stranger(const HttpAccess& access, const HttpCaller& caller) {
  if (access.token.empty()) return refuse_other_users(caller);
  if (!caller.is_private && !caller.authorization.empty()) {
    return error_reply(403,
                       "a bearer token is taken only over TLS or loopback, since this one has crossed the "
                       "network in the clear: use `verbena fleet`, or give the agent a certificate");
  }
  if (carries_bearer_token(caller.authorization, access.token)) return std::nullopt;
  return error_reply(401, "this route needs the agent's bearer token");
}

}  // namespace verbena
