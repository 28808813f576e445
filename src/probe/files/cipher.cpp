#include "probe/files/cipher.hpp"

#include <gnutls/crypto.h>
#include <sodium.h>
#include <sys/auxv.h>

#include <cstring>
#include <stdexcept>

#include "probe/files/digest.hpp"

namespace verbena::probe::files {
namespace {

static_assert(crypto_aead_chacha20poly1305_ietf_ABYTES == kTagBytes && sizeof(Digest) == kTagBytes);

// A key that seals one message needs no other nonce.
constexpr std::array<unsigned char, 12> kZeroNonce{};

unsigned char* as_chars(std::byte* bytes) { return reinterpret_cast<unsigned char*>(bytes); }
const unsigned char* as_chars(const std::byte* bytes) {
  return reinterpret_cast<const unsigned char*>(bytes);
}

void start_sodium() {
  if (sodium_init() < 0) throw std::runtime_error("libsodium cannot start");
}

// A key that is wiped when it goes.
struct Wiped {
  Wiped() = default;
  Wiped(const Key& from, std::uint64_t number, const char* context) {
    crypto_kdf_derive_from_key(key.data(), key.size(), number, context, from.data());
  }
  Wiped(const Wiped&) = delete;
  Wiped& operator=(const Wiped&) = delete;
  ~Wiped() { sodium_memzero(key.data(), key.size()); }

  std::uint64_t seed() const {
    return transfer::load_little<std::uint64_t>(std::as_bytes(std::span(key)).data());
  }
  Key key{};
};

// GnuTLS's is more than twice as fast as that of libsodium 1.0.18, which also has none for Arm.
class AesGcm {
 public:
  explicit AesGcm(Key& key) {
    const gnutls_datum_t datum{key.data(), static_cast<unsigned>(key.size())};
    if (gnutls_aead_cipher_init(&cipher_, GNUTLS_CIPHER_AES_256_GCM, &datum) != 0)
      throw std::runtime_error("GnuTLS cannot start AES-256-GCM");
  }
  AesGcm(const AesGcm&) = delete;
  AesGcm& operator=(const AesGcm&) = delete;
  ~AesGcm() { gnutls_aead_cipher_deinit(cipher_); }

  // `step` is GnuTLS's function that encrypts, or the one that decrypts.
  bool run(decltype(gnutls_aead_cipher_encrypt) step, Bytes input, std::span<std::byte> output) const {
    std::size_t size = output.size();
    return step(cipher_, kZeroNonce.data(), kZeroNonce.size(), nullptr, 0, kTagBytes, input.data(),
                input.size(), output.data(), &size) == 0;
  }

 private:
  gnutls_aead_cipher_hd_t cipher_ = nullptr;
};

// Without instructions of its own, AES is slow and leaks its key through timing.
bool has_aes_instructions() {
#ifdef __aarch64__
  return (getauxval(AT_HWCAP) & (HWCAP_AES | HWCAP_PMULL)) == (HWCAP_AES | HWCAP_PMULL);
#else
  return sodium_runtime_has_aesni() != 0 && sodium_runtime_has_pclmul() != 0;
#endif
}

}  // namespace

std::uint32_t usable_ciphers() {
  start_sodium();
  return bit_of(Cipher::chacha20_poly1305) | (has_aes_instructions() ? bit_of(Cipher::aes256_gcm) : 0);
}

Result<Cipher> choose_cipher(std::uint32_t offered, bool allow_plaintext) {
  for (const Cipher cipher : {Cipher::aes256_gcm, Cipher::chacha20_poly1305}) {
    if ((offered & usable_ciphers() & bit_of(cipher)) != 0) return cipher;
  }
  if ((offered & bit_of(Cipher::none)) == 0) return fail(Cause::unsupported, "the two ends share no cipher");
  if (allow_plaintext) return Cipher::none;
  return fail(Cause::denied,
              "this server takes only encrypted files: leave out --no-encrypt, or start it with "
              "--allow-plaintext");
}

Seal::~Seal() { sodium_memzero(key_.data(), key_.size()); }

Bytes Seal::seal(std::uint64_t number, Bytes plain, std::byte* out) const {
  Wiped own(key_, number, "vmessage");
  const std::span sealed(out, plain.size() + kTagBytes);
  if (cipher_ == Cipher::none) {
    std::ranges::copy(digest_of(plain, own.seed()), out + plain.size());
    std::ranges::copy(plain, out);
  } else if (cipher_ == Cipher::chacha20_poly1305) {
    crypto_aead_chacha20poly1305_ietf_encrypt(as_chars(out), nullptr, as_chars(plain.data()), plain.size(),
                                              nullptr, 0, nullptr, kZeroNonce.data(), own.key.data());
  } else if (!AesGcm(own.key).run(gnutls_aead_cipher_encrypt, plain, sealed)) {
    throw std::runtime_error("GnuTLS cannot encrypt");
  }
  return sealed;
}

Result<Bytes> Seal::open(std::uint64_t number, std::span<std::byte> sealed) const {
  if (sealed.size() < kTagBytes) return broken_rule("a message is shorter than its tag");
  Wiped own(key_, number, "vmessage");
  const std::span body = sealed.first(sealed.size() - kTagBytes);
  bool intact = false;
  if (cipher_ == Cipher::none) {
    intact = std::ranges::equal(digest_of(body, own.seed()), sealed.last(kTagBytes));
  } else if (cipher_ == Cipher::chacha20_poly1305) {
    intact = crypto_aead_chacha20poly1305_ietf_decrypt(as_chars(body.data()), nullptr, nullptr,
                                                       as_chars(sealed.data()), sealed.size(), nullptr, 0,
                                                       kZeroNonce.data(), own.key.data()) == 0;
  } else {
    intact = AesGcm(own.key).run(gnutls_aead_cipher_decrypt, sealed, body);
  }
  if (!intact) return fail(Cause::malformed, "a message was damaged or changed on its way");
  return body;
}

KeyExchange::KeyExchange() {
  start_sodium();
  crypto_kx_keypair(public_key_.data(), secret_key_.data());
}

KeyExchange::~KeyExchange() { sodium_memzero(secret_key_.data(), secret_key_.size()); }

Greeting KeyExchange::greeting(std::uint32_t ciphers, Duration timeout) const {
  Greeting greeting{.ciphers = ciphers, .timeout = timeout};
  std::memcpy(greeting.public_key.data(), public_key_.data(), public_key_.size());
  return greeting;
}

Result<Secrets> KeyExchange::finish(std::string_view shared_key, const Greeting& client,
                                    const Greeting& server) const {
  if (shared_key.empty()) return fail(Cause::denied, "sending files needs a key: give --key-file");
  if (!std::has_single_bit(server.ciphers) || (server.ciphers & client.ciphers) == 0)
    return broken_rule("the server chose a cipher that was not offered");
  const bool is_client = std::memcmp(client.public_key.data(), public_key_.data(), public_key_.size()) == 0;
  Wiped up;
  Wiped down;
  const int status =
      is_client ? crypto_kx_client_session_keys(down.key.data(), up.key.data(), public_key_.data(),
                                                secret_key_.data(), as_chars(server.public_key.data()))
                : crypto_kx_server_session_keys(up.key.data(), down.key.data(), public_key_.data(),
                                                secret_key_.data(), as_chars(client.public_key.data()));
  if (status != 0 || client.public_key == server.public_key) return broken_rule("a public key is unusable");

  Wiped shared;
  crypto_generichash(shared.key.data(), shared.key.size(), as_chars(transfer::bytes_of(shared_key).data()),
                     shared_key.size(), nullptr, 0);
  const std::string said = "verbena files 1" + transfer::encode(client) + transfer::encode(server);
  Wiped master;
  crypto_generichash_state state;
  crypto_generichash_init(&state, shared.key.data(), shared.key.size(), master.key.size());
  crypto_generichash_update(&state, as_chars(transfer::bytes_of(said).data()), said.size());
  crypto_generichash_update(&state, up.key.data(), up.key.size());
  crypto_generichash_update(&state, down.key.data(), down.key.size());
  crypto_generichash_final(&state, master.key.data(), master.key.size());
  sodium_memzero(&state, sizeof state);

  const auto cipher = static_cast<Cipher>(server.ciphers);
  return Secrets{{cipher, Wiped(master.key, 0, "vsession").key},
                 {cipher, Wiped(master.key, 1, "vsession").key},
                 Wiped(master.key, 2, "vsession").seed()};
}

}  // namespace verbena::probe::files
