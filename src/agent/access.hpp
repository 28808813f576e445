#pragma once

#include <optional>
#include <string>

#include "http/server.hpp"

namespace verbena {

struct AgentConfig;

struct HttpAccess {
  std::string token;  // empty for none
  bool metrics_need_token = false;
};

Result<HttpAccess> read_http_access(const AgentConfig& config);

// The refusal, unless `caller` may read what names processes. With a token it must bear that, over TLS or
// loopback. Without one it must be root or the agent's own user, on loopback.
std::optional<HttpReply> refuse_stranger(const HttpAccess& access, const HttpCaller& caller);

}  // namespace verbena
