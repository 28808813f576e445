#include "http/sealed.hpp"

#include <fmt/core.h>
#include <sodium.h>

#include <cstring>
#include <optional>
#include <stdexcept>

#include "base/document.hpp"
#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace verbena {
namespace {

constexpr std::size_t kHandshakeNonceBytes = 16;
constexpr std::size_t kTagBytes = crypto_aead_xchacha20poly1305_ietf_ABYTES;
constexpr std::size_t kStatusDigits = 3;

using SealNonce = std::array<unsigned char, crypto_aead_xchacha20poly1305_ietf_NPUBBYTES>;
using Sha512 = std::array<unsigned char, crypto_hash_sha512_BYTES>;

struct ExchangeKeys {
  SealKey request{};
  SealKey reply{};
};

struct Ticket {
  ExchangeKeys keys;
  MonoTime end;
};

unsigned char* unsigned_bytes(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }
const unsigned char* unsigned_view(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

void need_sodium() {
  static const bool started = sodium_init() >= 0;
  if (!started) throw std::runtime_error("libsodium cannot start");
}

std::string to_hex(std::string_view bytes) {
  std::string hex(2 * bytes.size() + 1, '\0');
  sodium_bin2hex(hex.data(), hex.size(), unsigned_view(bytes), bytes.size());
  hex.pop_back();
  return hex;
}

// Empty for what is not hexadecimal.
std::string from_hex(std::string_view hex) {
  std::string bytes(hex.size() / 2, '\0');
  const int status =
      sodium_hex2bin(unsigned_bytes(bytes), bytes.size(), hex.data(), hex.size(), nullptr, nullptr, nullptr);
  return status == 0 ? bytes : "";
}

std::string hex_parameter(const HttpRequest& request, std::string_view name) {
  const auto found = request.query.find(name);
  return found == request.query.end() ? "" : from_hex(found->second);
}

// Each part comes after its length, so that no two lists hash alike.
Sha512 hash_parts(std::initializer_list<std::string_view> parts) {
  std::string text;
  for (const std::string_view part : parts) text.append(std::to_string(part.size())).append(":").append(part);
  Sha512 hash{};
  crypto_hash_sha512(hash.data(), unsigned_view(text), text.size());
  return hash;
}

std::string random_scalar() {
  std::string scalar(crypto_core_ristretto255_SCALARBYTES, '\0');
  crypto_core_ristretto255_scalar_random(unsigned_bytes(scalar));
  return scalar;
}

// Empty if `point` is none, or the identity.
std::string multiply(std::string_view scalar, std::string_view point) {
  std::string product(crypto_core_ristretto255_BYTES, '\0');
  const bool valid = point.size() == product.size() &&
                     crypto_scalarmult_ristretto255(unsigned_bytes(product), unsigned_view(scalar),
                                                    unsigned_view(point)) == 0;
  return valid ? product : "";
}

// The token only chooses the generator. A share is then a uniformly random point whatever the token is, which
// leaves nothing to test a guess against.
std::string share_of(std::string_view scalar, std::string_view token, std::string_view nonce) {
  std::string generator(crypto_core_ristretto255_BYTES, '\0');
  crypto_core_ristretto255_from_hash(unsigned_bytes(generator),
                                     hash_parts({"verbena 1 generator", token, nonce}).data());
  return multiply(scalar, generator);
}

ExchangeKeys derive_keys(std::string_view nonce, std::string_view secret, std::string_view client_share,
                         std::string_view server_share) {
  const Sha512 hash = hash_parts({"verbena 1 keys", nonce, secret, client_share, server_share});
  ExchangeKeys keys;
  std::memcpy(keys.request.data(), hash.data(), keys.request.size());
  std::memcpy(keys.reply.data(), hash.data() + keys.request.size(), keys.reply.size());
  return keys;
}

// In place, since a reply may be large. A key that seals one message needs no nonce.
std::string seal_bytes(std::string text, const SealKey& key, const SealNonce& nonce = {},
                       std::string_view context = "") {
  const std::size_t size = text.size();
  text.resize(size + kTagBytes);
  crypto_aead_xchacha20poly1305_ietf_encrypt(unsigned_bytes(text), nullptr, unsigned_bytes(text), size,
                                             unsigned_view(context), context.size(), nullptr, nonce.data(),
                                             key.data());
  return text;
}

std::optional<std::string> unseal_bytes(std::string text, const SealKey& key, const SealNonce& nonce = {},
                                        std::string_view context = "") {
  if (crypto_aead_xchacha20poly1305_ietf_decrypt(unsigned_bytes(text), nullptr, nullptr, unsigned_bytes(text),
                                                 text.size(), unsigned_view(context), context.size(),
                                                 nonce.data(), key.data()) != 0) {
    return std::nullopt;
  }
  text.resize(text.size() - kTagBytes);
  return text;
}

// The token is its context, so that a new token ends the old one's tickets.
std::string write_ticket(const Ticket& ticket, const SealKey& key, std::string_view token) {
  SealNonce nonce{};
  randombytes_buf(nonce.data(), nonce.size());
  return std::string(nonce.begin(), nonce.end()) +
         seal_bytes(std::string(reinterpret_cast<const char*>(&ticket), sizeof ticket), key, nonce, token);
}

std::optional<Ticket> read_ticket(const std::string& bytes, const SealKey& key, std::string_view token) {
  SealNonce nonce{};
  if (bytes.size() != nonce.size() + sizeof(Ticket) + kTagBytes) return std::nullopt;
  std::memcpy(nonce.data(), bytes.data(), nonce.size());
  const auto plain = unseal_bytes(bytes.substr(nonce.size()), key, nonce, token);
  if (!plain) return std::nullopt;
  Ticket ticket;
  std::memcpy(&ticket, plain->data(), sizeof ticket);
  return ticket;
}

}  // namespace

SealedCall::SealedCall(std::string_view token) : nonce_(kHandshakeNonceBytes, '\0') {
  need_sodium();
  randombytes_buf(nonce_.data(), nonce_.size());
  randombytes_buf(reply_key_.data(), reply_key_.size());  // nothing opens until the keys are agreed
  scalar_ = random_scalar();
  share_ = share_of(scalar_, token, nonce_);
}

std::string SealedCall::handshake_target() const {
  return fmt::format("{}?nonce={}&share={}", kHandshakePath, to_hex(nonce_), to_hex(share_));
}

Result<std::string> SealedCall::sealed_target(std::string_view handshake_answer, std::string_view target) {
  const auto document = parse_json(handshake_answer, {.bytes = 4 * kKiB});
  const auto member = [&document](std::string_view name) {
    const Node* found = document ? document->find(name) : nullptr;
    return found == nullptr ? "" : from_hex(found->text);
  };
  const std::string server_share = member("share");
  const std::string secret = multiply(scalar_, server_share);
  if (secret.empty()) return fail(Cause::denied, "it does not answer the handshake as an agent does");
  const ExchangeKeys keys = derive_keys(nonce_, secret, share_, server_share);
  reply_key_ = keys.reply;
  return fmt::format("{}?ticket={}&request={}", kSealedPath, to_hex(member("ticket")),
                     to_hex(seal_bytes(std::string(target), keys.request)));
}

Result<HttpReply> SealedCall::open_reply(std::string body) const {
  auto plain = unseal_bytes(std::move(body), reply_key_);
  const auto status = plain ? parse_uint(std::string_view(*plain).substr(0, kStatusDigits)) : std::nullopt;
  if (!plain || !status)
    return fail(Cause::denied, "its answer was changed on the way, or it does not hold the token");
  plain->erase(0, kStatusDigits);
  return HttpReply{.status = static_cast<unsigned>(*status), .body = std::move(*plain)};
}

SealedGate::SealedGate() {
  need_sodium();
  randombytes_buf(ticket_key_.data(), ticket_key_.size());
}

HttpReply SealedGate::answer_handshake(std::string_view token, const HttpRequest& request,
                                       MonoTime now) const {
  const std::string nonce = hex_parameter(request, "nonce");
  const std::string client_share = hex_parameter(request, "share");
  const std::string scalar = random_scalar();
  const std::string secret = multiply(scalar, client_share);
  if (nonce.size() != kHandshakeNonceBytes || secret.empty())
    return error_reply(400, "a handshake needs a nonce of 16 bytes and a ristretto255 share, in hexadecimal");
  const std::string share = share_of(scalar, token, nonce);
  const Ticket ticket{derive_keys(nonce, secret, client_share, share), now + kTicketLife};
  return {.body = JsonWriter()
                      .begin_document()
                      .field("share", to_hex(share))
                      .field("ticket", to_hex(write_ticket(ticket, ticket_key_, token)))
                      .finish()};
}

Result<UnsealedRequest> SealedGate::open_request(std::string_view token, const HttpRequest& request,
                                                 MonoTime now) {
  const auto ticket = read_ticket(hex_parameter(request, "ticket"), ticket_key_, token);
  if (!ticket || ticket->end <= now) return fail(Cause::gone, "the ticket has lapsed; ask again");
  const auto target = unseal_bytes(hex_parameter(request, "request"), ticket->keys.request);
  if (!target) return fail(Cause::denied, "the request is not sealed with the agent's token");
  const std::scoped_lock lock(mutex_);
  spent_.erase(spent_.begin(), spent_.lower_bound({now, {}}));
  if (!spent_.emplace(ticket->end, ticket->keys.request).second)
    return fail(Cause::gone, "the ticket has been used");
  return UnsealedRequest{parse_target(*target), ticket->keys.reply};
}

HttpReply seal_reply(const SealKey& key, HttpReply reply) {
  reply.body.insert(0, std::to_string(reply.status));
  return {200, "application/octet-stream", seal_bytes(std::move(reply.body), key)};
}

}  // namespace verbena
