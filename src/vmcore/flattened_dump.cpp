#include "vmcore/flattened_dump.hpp"

#include <endian.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <functional>

#include "base/units.hpp"
#include "os/files.hpp"
#include "vmcore/dump_bytes.hpp"

namespace verbena::vmcore {
namespace {

// The numbers of both are big-endian.
struct FlatHeader {
  std::array<char, 16> signature;
  std::uint64_t type;
  std::uint64_t version;
};

struct FlatPiece {
  std::uint64_t offset;
  std::uint64_t bytes;
};

constexpr std::string_view kFlatSignature = "makedumpfile";
constexpr std::uint64_t kFirstPiece = 4096;
constexpr std::uint64_t kEndOfPieces = UINT64_MAX;

// Calls `visit` with each piece and the place of its bytes in the file.
Result<> each_piece(const DumpBytes& file, const std::function<Result<>(FlatPiece, std::uint64_t)>& visit) {
  // Only padding is left out, so a piece far beyond the file's own size is damage.
  const std::uint64_t limit = 2 * file.size() + 64 * kMiB;
  for (std::uint64_t at = kFirstPiece;;) {
    VERBENA_ASSIGN(const auto stored, file.record<FlatPiece>(at));
    const FlatPiece piece{be64toh(stored.offset), be64toh(stored.bytes)};
    if (piece.offset == kEndOfPieces) return {};
    if (piece.offset > limit || piece.bytes > limit - piece.offset) {
      return invalid("the flattened dump is damaged or cut short at byte " + std::to_string(at) +
                     ". Copy it again, or read the agent's last snapshot with --from");
    }
    at += sizeof piece;
    VERBENA_TRY(file.require(at, piece.bytes));
    VERBENA_TRY(visit(piece, at));
    at += piece.bytes;
  }
}

Result<> copy_piece(const DumpBytes& file, FlatPiece piece, std::uint64_t at, int to,
                    const std::string& folder) {
  if (lseek(to, static_cast<off_t>(piece.offset), SEEK_SET) < 0) return fail_errno(folder);
  for (std::uint64_t done = 0; done < piece.bytes; done += kMiB) {
    VERBENA_ASSIGN(const std::string part, file.read(at + done, std::min(kMiB, piece.bytes - done)));
    VERBENA_TRY(write_all(to, part, folder));
  }
  return {};
}

Result<Fd> copy_pieces(const DumpBytes& file) {
  const char* chosen = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe): nothing sets the environment.
  const std::string folder = chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
  std::string path = folder + "/verbena-dump-XXXXXX";
  Fd plain(mkostemp(path.data(), O_CLOEXEC));
  if (!plain || unlink(path.c_str()) != 0) return fail_errno(folder);
  VERBENA_TRY(each_piece(file, [&](FlatPiece piece, std::uint64_t at) {
    return copy_piece(file, piece, at, plain.get(), folder);
  }));
  return plain;
}

}  // namespace

bool is_flattened(int fd) {
  std::array<char, kFlatSignature.size()> start{};
  return pread(fd, start.data(), start.size(), 0) > 0 && std::ranges::equal(start, kFlatSignature);
}

Result<Fd> unflatten(int fd) {
  struct stat status{};
  if (fstat(fd, &status) != 0) return fail_errno("reading it");
  const DumpBytes file(fd, static_cast<std::uint64_t>(status.st_size));
  VERBENA_ASSIGN(const auto header, file.record<FlatHeader>(0));
  if (be64toh(header.type) != 1 || be64toh(header.version) != 1) {
    return invalid("a flattened dump of an unknown version; convert it with `makedumpfile -R NEW < THIS`");
  }
  VERBENA_TRY(each_piece(file, [](FlatPiece, std::uint64_t) { return Result<>(); }));
  auto plain = copy_pieces(file);
  if (plain) return plain;
  return invalid(plain.error().text() +
                 ". A flattened dump is put in order in a temporary file; set TMPDIR to a folder with " +
                 format_bytes(file.size()) + " free");
}

}  // namespace verbena::vmcore
