#pragma once

#include <array>

#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/time.hpp"
#include "http/messages.hpp"

// One request and its reply, encrypted under keys that only two holders of the same token can agree on.
// docs/agent.md describes the exchange. Nothing here touches the network.
namespace verbena {

inline constexpr std::string_view kHandshakePath = "/api/handshake";
inline constexpr std::string_view kSealedPath = "/api/sealed";

// Each key seals one message.
using SealKey = std::array<unsigned char, 32>;

// The client's side of one exchange. A target is a path with its query.
class SealedCall {
 public:
  explicit SealedCall(std::string_view token);

  std::string handshake_target() const;
  // What to ask for in place of `target`, given the body that answered the handshake. Call it once.
  Result<std::string> sealed_target(std::string_view handshake_answer, std::string_view target);
  // Fails unless a holder of the token made `body` for this very request.
  Result<HttpReply> open_reply(std::string body) const;

 private:
  std::string nonce_;
  std::string scalar_;
  std::string share_;
  SealKey reply_key_{};
};

struct UnsealedRequest {
  HttpRequest request;
  SealKey reply_key{};
};

// The server's side. It remembers nothing of a client that has not proved the token, so a crowd of them
// displaces nobody: the client carries the keys from one request to the next, in a ticket that it cannot
// read.
class SealedGate {
 public:
  static constexpr Duration kTicketLife = std::chrono::seconds(60);

  SealedGate();

  HttpReply answer_handshake(std::string_view token, const HttpRequest& request, MonoTime now) const;
  // Fails for another token, and for a ticket that is used, late or not this gate's.
  Result<UnsealedRequest> open_request(std::string_view token, const HttpRequest& request, MonoTime now);

 private:
  SealKey ticket_key_{};
  std::mutex mutex_;
  std::set<std::pair<MonoTime, SealKey>> spent_;  // each ticket's end and request key, until it ends
};

HttpReply seal_reply(const SealKey& key, HttpReply reply);

}  // namespace verbena
