#include "probe/incoming_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>

#include "base/text.hpp"
#include "base/units.hpp"
#include "os/files.hpp"
#include "probe/part_files.hpp"
#include "probe/pipeline.hpp"

namespace verbena::probe {
namespace {

Failure name_is_taken(const std::string& name) {
  return fail(Cause::failed, quoted_text(name) + " exists already; --overwrite replaces it");
}

// The chunks come in turn into the parts of the pipeline's memory; an empty one, then the tally, end them.
class ChunkReader {
 public:
  explicit ChunkReader(Pipeline& pipeline) : pipeline_(pipeline) {}

  // Valid until the next call.
  Result<Bytes> next() {
    while (pipeline_.in_flight() < kChunksInFlight)
      pipeline_.start_receive(part(taken_ + pipeline_.in_flight()));
    VERBENA_ASSIGN(const std::size_t size, pipeline_.finish_oldest());
    return part(taken_++).first(size);
  }

 private:
  std::span<std::byte> part(std::size_t turn) const {
    return pipeline_.memory().subspan(turn % kChunksInFlight * kChunkBytes, kChunkBytes);
  }

  Pipeline& pipeline_;
  std::size_t taken_ = 0;
};

Result<std::uint64_t> receive_content(Pipeline& pipeline, IncomingFile& file) {
  ChunkReader reader(pipeline);
  Checksum checksum;
  std::uint64_t total = 0;
  for (;;) {
    VERBENA_ASSIGN(const Bytes chunk, reader.next());
    if (chunk.empty()) break;
    checksum.add(chunk);
    total += chunk.size();
    VERBENA_TRY(file.append(chunk));
  }
  VERBENA_ASSIGN(const Tally sent, reader.next().and_then(parse_record<Tally>));
  if (sent != Tally{total, checksum.value()}) {
    return fail(Cause::malformed, "the checksum differs: the data was damaged on its way");
  }
  return total;
}

}  // namespace

Result<> check_file_name(std::string_view name) {
  const auto is_control = [](unsigned char c) { return c < 0x20 || c == 0x7f; };
  if (name.empty() || name == "." || name == ".." || name.size() > NAME_MAX ||
      name.find('/') != std::string_view::npos || std::ranges::any_of(name, is_control)) {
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

Result<std::unique_ptr<IncomingFile>> IncomingFile::create(int folder, FileOffer offer) {
  VERBENA_TRY(check_file_name(offer.name));
  if (struct stat there{}; fstatat(folder, offer.name.c_str(), &there, AT_SYMLINK_NOFOLLOW) == 0) {
    if (S_ISDIR(there.st_mode)) return fail(errno_error(EISDIR, quoted_text(offer.name)));
    if (!offer.overwrite) return name_is_taken(offer.name);
  }
  std::unique_ptr<IncomingFile> file(new IncomingFile(folder, std::move(offer)));
  VERBENA_TRY(file->open_unnamed());
  hold_part(file->file_.get());
  const auto size =
      static_cast<off_t>(std::min<std::uint64_t>(file->offer_.size_bytes.value_or(0), INT64_MAX));
  if (size > 0 && fallocate(file->file_.get(), FALLOC_FL_KEEP_SIZE, 0, size) != 0) {
    if (const int error = errno; error == ENOSPC || error == EDQUOT || error == EFBIG) {
      return fail(errno_error(error, quoted_text(file->offer_.name)));
    }
  }
  return file;
}

// With O_TMPFILE nothing is left even if the server is killed. Naming such a file needs /proc.
Result<> IncomingFile::open_unnamed() {
  const mode_t mode = offer_.permissions & 0777;
  if (access("/proc/self/fd", F_OK) == 0)
    file_.reset(openat(folder_, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
  if (file_) return {};
  const std::string name = fresh_part_name();
  file_.reset(openat(folder_, name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
  if (!file_) return fail_errno("the server's folder");
  temporary_name_ = name;
  return {};
}

IncomingFile::~IncomingFile() {
  file_.reset();
  if (!temporary_name_.empty()) unlinkat(folder_, temporary_name_.c_str(), 0);
}

Result<> IncomingFile::append(Bytes bytes) {
  written_bytes_ += bytes.size();
  if (written_bytes_ > offer_.size_bytes.value_or(UINT64_MAX)) {
    return fail(Cause::failed, "protocol error: the file is longer than was offered");
  }
  VERBENA_TRY(write_all(file_.get(), transfer::text_of(bytes), quoted_text(offer_.name)));
  return write_back();
}

// Keeps little unwritten, so that the final sync is short and the sender does not take it for a dead server.
Result<> IncomingFile::write_back() {
  if (written_bytes_ - written_back_bytes_ < 32 * kMiB) return {};
  written_back_bytes_ = written_bytes_;
  if (sync_file_range(file_.get(), 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE) == 0) return {};
  // The kernel reports a failed write only once, so fsync would not.
  if (const int error = errno; error == EIO || error == ENOSPC || error == EDQUOT) {
    return fail(errno_error(error, quoted_text(offer_.name)));
  }
  return {};
}

Result<> IncomingFile::commit() {
  if (written_bytes_ != offer_.size_bytes.value_or(written_bytes_)) {
    return fail(Cause::malformed, "protocol error: the file is shorter than was offered");
  }
  if (fsync(file_.get()) != 0) return fail_errno("syncing the file");
  VERBENA_TRY(publish());
  if (fsync(folder_) != 0 && errno != EINVAL) return fail_errno("syncing the folder");
  return {};
}

// A link never replaces, so of two clients that race for a name, one is refused.
Result<> IncomingFile::link_as(const std::string& name) {
  const std::string unnamed = fmt::format("/proc/self/fd/{}", file_.get());
  const int status = temporary_name_.empty()
                         ? linkat(AT_FDCWD, unnamed.c_str(), folder_, name.c_str(), AT_SYMLINK_FOLLOW)
                         : linkat(folder_, temporary_name_.c_str(), folder_, name.c_str(), 0);
  if (status == 0) return {};
  return errno == EEXIST ? name_is_taken(name) : fail_errno("naming the file");
}

Result<> IncomingFile::publish() {
  if (temporary_name_.empty()) {
    if (!offer_.overwrite) return link_as(offer_.name);
    const std::string name = fresh_part_name();
    VERBENA_TRY(link_as(name));
    temporary_name_ = name;
  }
  const unsigned flags = offer_.overwrite ? 0 : RENAME_NOREPLACE;
  if (renameat2(folder_, temporary_name_.c_str(), folder_, offer_.name.c_str(), flags) == 0) {
    temporary_name_.clear();
    return {};
  }
  // NFS has no RENAME_NOREPLACE.
  return offer_.overwrite ? fail_errno("naming the file") : link_as(offer_.name);
}

Result<std::uint64_t> receive_file(Connection& connection, int folder, const FileOffer& offer) {
  VERBENA_ASSIGN(auto file, IncomingFile::create(folder, offer));
  VERBENA_ASSIGN(const auto pipeline,
                 Pipeline::make(connection, kChunksInFlight * kChunkBytes, Pipeline::Use::receiving));
  VERBENA_TRY(send_reply(connection, Nothing{}));
  Result<std::uint64_t> size = receive_content(*pipeline, *file);
  // Damage shows only at the end, when the client is waiting for a reply. Before that it is still sending.
  if (!size && size.error().cause != Cause::malformed) {
    file.reset();
    connection.abort(size.error().text());
  }
  VERBENA_TRY(size);
  pipeline->cancel_all();
  VERBENA_TRY(file->commit());
  file.reset();
  VERBENA_TRY(send_reply(connection, Nothing{}));
  return size;
}

}  // namespace verbena::probe
