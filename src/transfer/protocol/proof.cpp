#include "transfer/protocol/proof.hpp"

#include <sodium.h>

#include <stdexcept>

namespace verbena::transfer {
namespace {

void start_sodium() {
  static const bool started = sodium_init() >= 0;
  if (!started) throw std::runtime_error("libsodium cannot start");
}

}  // namespace

Digest Challenge::digest(std::string_view key, Purpose purpose) const {
  static constexpr std::array<std::string_view, 4> kLabels{
      "verbena 2 client proof", "verbena 2 server proof", "verbena 2 client token", "verbena 2 server token"};
  start_sodium();
  std::string text(kLabels.at(static_cast<std::size_t>(purpose)));
  text.append(encode(client)).append(encode(server));
  crypto_auth_hmacsha256_state state;
  crypto_auth_hmacsha256_init(&state, reinterpret_cast<const unsigned char*>(key.empty() ? "" : key.data()),
                              key.size());
  crypto_auth_hmacsha256_update(&state, reinterpret_cast<const unsigned char*>(text.data()), text.size());
  Digest result{};
  crypto_auth_hmacsha256_final(&state, reinterpret_cast<unsigned char*>(result.data()));
  return result;
}

Nonce fresh_nonce() {
  start_sodium();
  Nonce nonce{};
  randombytes_buf(nonce.data(), nonce.size());
  return nonce;
}

bool presents(Bytes presented, const Digest& expected) {
  return presented.size() >= expected.size() &&
         sodium_memcmp(presented.data(), expected.data(), expected.size()) == 0;
}

}  // namespace verbena::transfer
