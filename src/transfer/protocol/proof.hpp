#pragma once

#include "transfer/protocol/records.hpp"

namespace verbena::transfer {

// Each digest names its use, so that none can be replayed as another.
enum class Purpose : std::uint8_t { client_proof, server_proof, client_token, server_token };

// The nonces of one connection.
struct Challenge {
  Nonce client{};
  Nonce server{};

  // HMAC-SHA-256 of the purpose's label and both nonces.
  Digest digest(std::string_view key, Purpose purpose) const;
};

Nonce fresh_nonce();
// Whether `presented` starts with `expected`, in constant time.
bool presents(Bytes presented, const Digest& expected);

}  // namespace verbena::transfer
