#pragma once

#include "probe/files/messages.hpp"

// The key exchange of one send, and the sealing of its messages.
namespace verbena::probe::files {

// The bits of Greeting::ciphers.
enum class Cipher : std::uint8_t { none = 1, chacha20_poly1305 = 2, aes256_gcm = 4 };
constexpr std::uint32_t bit_of(Cipher cipher) { return static_cast<std::uint32_t>(cipher); }
// Those that encrypt, and that this processor can run.
std::uint32_t usable_ciphers();

using Key = std::array<unsigned char, 32>;

// The messages of one direction. Each number has a key of its own, so a message opens only in its own place.
// Any thread may call.
class Seal {
 public:
  Seal(Cipher cipher, const Key& key) : cipher_(cipher), key_(key) {}
  Seal(const Seal&) = default;
  Seal& operator=(const Seal&) = default;
  ~Seal();

  // Writes kTagBytes more than `plain` has to `out`, and gives them.
  Bytes seal(std::uint64_t number, Bytes plain, std::byte* out) const;
  // In place, where nobody else may be able to write.
  Result<Bytes> open(std::uint64_t number, std::span<std::byte> sealed) const;

 private:
  Cipher cipher_;
  Key key_;
};

struct Secrets {
  Seal to_server;
  Seal to_client;
  std::uint64_t digest_seed = 0;
};

// One end's key pair, which serves for one send.
class KeyExchange {
 public:
  KeyExchange();
  KeyExchange(const KeyExchange&) = delete;
  KeyExchange& operator=(const KeyExchange&) = delete;
  ~KeyExchange();

  Greeting greeting(std::uint32_t ciphers, Duration timeout) const;
  // The two ends get the same secrets only if they have the same key and saw the same greetings.
  Result<Secrets> finish(std::string_view shared_key, const Greeting& client, const Greeting& server) const;

 private:
  Key public_key_{};
  Key secret_key_{};
};

// The server's choice from what a client offers.
Result<Cipher> choose_cipher(std::uint32_t offered, bool allow_plaintext);

}  // namespace verbena::probe::files
