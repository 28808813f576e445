#pragma once

#include "base/units.hpp"
#include "probe/service.hpp"

// What `send` and `serve` say to each other about files. See docs/file-protocol.md.
namespace verbena::probe::files {

inline constexpr std::size_t kMessageBytes = kMiB;
inline constexpr std::size_t kTagBytes = 16;
// The most content in one piece: whole pages, with room left in a message to describe them.
inline constexpr std::size_t kBlockBytes = kMessageBytes - 4 * kKiB;
inline constexpr std::size_t kMostDepth = 1000;
inline constexpr std::string_view kPartPrefix = ".verbena-part-";
// The number of hexadecimal digits that follow it tells what the file is.
inline constexpr std::size_t kBriefDigits = 16;
inline constexpr std::size_t kNoteDigits = 24;
inline constexpr std::size_t kLastingDigits = 32;

using Digest = std::array<std::byte, 16>;

// The only record that travels in the clear, once in each direction.
struct Greeting {
  std::uint32_t ciphers = 0;  // a bit for each that the client offers, or for the one that the server chose
  std::array<std::byte, 32> public_key{};
  Duration timeout{};
};
void fields(auto& archive, Greeting& r) { archive(r.ciphers, r.public_key, r.timeout); }

enum class Kind : std::uint8_t { file, stream, folder, link };
constexpr Kind last_value(Kind) { return Kind::link; }

struct Entry {
  Kind kind = Kind::file;
  std::uint16_t depth = 0;  // 0 in the server's folder, else in the latest folder that is one less deep
  std::string name;
  std::uint16_t mode = 0;
  std::uint64_t seconds = 0;  // of the last change, in two's complement
  std::uint32_t nanoseconds = 0;
  std::uint64_t size_bytes = 0;
  std::uint64_t disk_bytes = 0;  // less than the size if it has holes
  std::string target;            // of a link
};
void fields(auto& archive, Entry& r) {
  archive(r.kind, r.depth, r.name, r.mode, r.seconds, r.nanoseconds, r.size_bytes, r.disk_bytes, r.target);
}

struct Offers {
  std::uint64_t first = 0;  // entries are numbered from 0
  std::vector<Entry> entries;
  bool overwrite = false;
  bool last = false;
};
void fields(auto& archive, Offers& r) { archive(r.first, r.entries, r.overwrite, r.last); }

struct Piece {
  enum class Type : std::uint8_t {
    data,   // its bytes are in the message
    check,  // the server may have these bytes
    hole,
    end,       // the file has `offset` bytes, and did not change while it was read
    withdraw,  // the client cannot send it after all
  };
  Type type = Type::data;
  std::uint64_t file = 0;
  bool comparing = false;  // it follows Answer::Type::compare
  std::uint64_t offset = 0;
  std::uint64_t size_bytes = 0;
  std::optional<Digest> digest;  // of a check
};
constexpr Piece::Type last_value(Piece::Type) { return Piece::Type::withdraw; }
void fields(auto& archive, Piece& r) {
  archive(r.type, r.file, r.comparing, r.offset, r.size_bytes, r.digest);
}
inline constexpr std::size_t kMostPieceBytes = 43;

// From the client. With nothing in it, it only shows that the client lives.
struct Delivery {
  std::optional<Offers> offers;
  std::vector<Piece> pieces;
};
void fields(auto& archive, Delivery& r) { archive(r.offers, r.pieces); }

struct Answer {
  enum class Type : std::uint8_t {
    compare,  // a file of that name and size is there: send checks
    send,     // send checks for the first `size_bytes`, which an earlier try left, and data for the rest
    miss,     // send data for this check
    stored,   // this and those below are the last word on an entry
    same,
    refused,
  };
  Type type = Type::refused;
  std::uint64_t file = 0;
  std::uint64_t offset = 0;
  std::uint64_t size_bytes = 0;
  std::optional<Digest> digest;
  std::string why;  // of a refusal; empty if the client knows, or its folder was refused

  bool is_final() const { return type >= Type::stored; }
};
constexpr Answer::Type last_value(Answer::Type) { return Answer::Type::refused; }
void fields(auto& archive, Answer& r) { archive(r.type, r.file, r.offset, r.size_bytes, r.digest, r.why); }

// Which folder of which running kernel, or of which shared file system.
struct FolderIdentity {
  std::string boot;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  bool operator==(const FolderIdentity&) const = default;
};
void fields(auto& archive, FolderIdentity& r) { archive(r.boot, r.device, r.inode); }

// The server's first sealed message.
struct Terms {
  std::uint32_t window = 0;  // entries that may await their last word, apart from the folders being walked
  FolderIdentity folder;
};
void fields(auto& archive, Terms& r) { archive(r.window, r.folder); }

// Each later one.
struct Report {
  std::vector<Answer> answers;
  bool finished = false;  // every entry has had its last word, and all that was stored is on disk
};
void fields(auto& archive, Report& r) { archive(r.answers, r.finished); }

// Puts the record after the first `content_bytes` of `message`, and gives all of the message.
Bytes pack(std::span<std::byte> message, std::size_t content_bytes, const Delivery& delivery);
struct Unpacked {
  Delivery delivery;
  Bytes content;  // of the data pieces, in their order
};
// Checks every rule that one message can break by itself.
Result<Unpacked> unpack(Bytes message);

// Whether an unfinished file could have this name.
bool is_part_name(std::string_view name);
// For what goes into the server's folder itself. Failures are invalid input.
Result<> check_top_name(std::string_view name);

inline Failure broken_rule(std::string_view what) {
  return fail(Cause::malformed, "protocol error: " + std::string(what));
}

}  // namespace verbena::probe::files
