#pragma once

#include "transfer/protocol/records.hpp"

namespace verbena::transfer {

// Each digest names its use, so that none can be replayed as another.
enum class Purpose : std::uint8_t { client_proof, server_proof, client_token, server_token };

// What the two ends of one connection offered.
struct Challenge {
  Hello client;
  Hello server;

  // HMAC-SHA-256 of the purpose's label and both offers, so that nobody on the path can take a feature away.
  Digest digest(std::string_view key, Purpose purpose) const;
  bool shares(std::uint64_t feature) const { return (client.features & server.features & feature) != 0; }
};

Nonce fresh_nonce();
// Whether `presented` starts with `expected`, in constant time.
bool presents(Bytes presented, const Digest& expected);

}  // namespace verbena::transfer
