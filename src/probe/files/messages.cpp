#include "probe/files/messages.hpp"

#include <fmt/core.h>

#include <climits>
#include <stdexcept>

#include "base/text.hpp"

namespace verbena::probe::files {
namespace {

constexpr std::size_t kTrailerBytes = sizeof(std::uint32_t);
constexpr std::uint64_t kMostFileBytes = INT64_MAX;

bool is_one_step(std::string_view name) {
  return !name.empty() && name != "." && name != ".." && name.size() <= NAME_MAX &&
         name.find_first_of(std::string_view("/\0", 2)) == std::string_view::npos;
}

// No failure quotes a name, since the reason for ending a connection is not sealed.
Result<> check_entry(const Entry& entry) {
  if (!is_one_step(entry.name) || is_part_name(entry.name) ||
      (entry.depth == 0 && !check_top_name(entry.name)))
    return broken_rule("an entry's name cannot name a file on the server");
  if (entry.depth > kMostDepth) return broken_rule("an entry is too deep");
  if (entry.size_bytes > kMostFileBytes || entry.disk_bytes > entry.size_bytes ||
      entry.nanoseconds >= 1'000'000'000)
    return broken_rule("an entry's size or time is out of range");
  if (entry.target.empty() == (entry.kind == Kind::link) || entry.target.size() >= PATH_MAX ||
      entry.target.find('\0') != std::string::npos)
    return broken_rule("an entry's target is not that of a link");
  return {};
}

Result<> check_piece(const Piece& piece) {
  if (piece.offset > kMostFileBytes || piece.size_bytes > kMostFileBytes - piece.offset ||
      (piece.type != Piece::Type::hole && piece.size_bytes > kBlockBytes))
    return broken_rule("a piece is out of range");
  if (piece.digest.has_value() != (piece.type == Piece::Type::check))
    return broken_rule("only a check has a digest, and each does");
  return {};
}

}  // namespace

Bytes pack(std::span<std::byte> message, std::size_t content_bytes, const Delivery& delivery) {
  const std::string record = transfer::encode(delivery);
  const std::size_t size = content_bytes + record.size();
  if (size + kTrailerBytes > message.size()) throw std::length_error("a delivery does not fit its message");
  std::ranges::copy(transfer::bytes_of(record), message.data() + content_bytes);
  transfer::store_little(message.data() + size, static_cast<std::uint32_t>(content_bytes));
  return message.first(size + kTrailerBytes);
}

Result<Unpacked> unpack(Bytes message) {
  if (message.size() < kTrailerBytes) return broken_rule("a delivery is too short");
  const Bytes body = message.first(message.size() - kTrailerBytes);
  const auto content_bytes = transfer::load_little<std::uint32_t>(message.data() + body.size());
  if (content_bytes > body.size()) return broken_rule("a delivery is shorter than its content");
  VERBENA_ASSIGN(Delivery delivery, parse_record<Delivery>(body.subspan(content_bytes)));
  if (delivery.offers) {
    for (const Entry& entry : delivery.offers->entries) VERBENA_TRY(check_entry(entry));
  }
  std::uint64_t described_bytes = 0;
  for (const Piece& piece : delivery.pieces) {
    VERBENA_TRY(check_piece(piece));
    if (piece.type == Piece::Type::data) described_bytes += piece.size_bytes;
  }
  if (described_bytes != content_bytes) return broken_rule("a delivery's pieces are not its content");
  return Unpacked{std::move(delivery), body.first(content_bytes)};
}

bool is_part_name(std::string_view name) {
  if (!name.starts_with(kPartPrefix)) return false;
  name.remove_prefix(kPartPrefix.size());
  return (name.size() == kBriefDigits || name.size() == kNoteDigits || name.size() == kLastingDigits) &&
         name.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

Result<> check_top_name(std::string_view name) {
  if (!is_one_step(name) ||
      std::ranges::any_of(name, [](unsigned char c) { return c < 0x20 || c == 0x7f; })) {
    return invalid(
        quoted_text(name) +
        " cannot name a file on the server: a name has 1 to 255 bytes, and no '/' or control character");
  }
  if (name.starts_with(kPartPrefix)) {
    return invalid(
        fmt::format("{} cannot name a file on the server: the prefix {} is reserved for unfinished files",
                    quoted_text(name), quoted_text(kPartPrefix)));
  }
  return {};
}

}  // namespace verbena::probe::files
