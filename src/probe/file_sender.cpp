#include "probe/file_sender.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "base/units.hpp"
#include "os/fd.hpp"
#include "probe/folder_archive.hpp"
#include "probe/incoming_file.hpp"
#include "probe/pipeline.hpp"
#include "probe/tar_watch.hpp"

namespace verbena::probe {
namespace {

// The last chunk of a file has at least this many bytes, if the file has.
constexpr std::size_t kLeastTailBytes = 4 * kKiB;

struct Source {
  Fd file;
  std::string label;
  struct stat facts{};
  FileOffer offer;
  off_t start = 0;
  std::unique_ptr<FolderArchive> archive;  // writes to `file`
};

Result<Source> open_source(const FileOrder& order) {
  const bool standard_input = order.path == "-";
  if (standard_input && order.name.empty()) return invalid("standard input needs a name: give --name");
  Source source{.label = standard_input ? "standard input" : order.path};
  source.file.reset(standard_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                   : open(order.path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  if (!source.file || fstat(source.file.get(), &source.facts) != 0) {
    return invalid(errno_error(errno, source.label).message);
  }
  if (S_ISDIR(source.facts.st_mode)) {
    if (standard_input) return invalid("standard input is a folder; give its path");
    VERBENA_ASSIGN(source.archive, FolderArchive::start(order.path));
    source.file = source.archive->take_output();
    source.facts.st_mode = S_IFIFO;
    source.offer.permissions = 0600;  // Some of its files may be private.
  }
  const std::string own_name =
      source.archive ? source.archive->name() : order.path.substr(order.path.rfind('/') + 1);
  source.offer.name = order.name.empty() ? own_name : order.name;
  source.offer.overwrite = order.overwrite;
  VERBENA_TRY(check_file_name(source.offer.name));
  if (!S_ISREG(source.facts.st_mode)) return source;
  source.offer.permissions = source.facts.st_mode & 0777;
  // Files in /proc and /sys have no blocks, and a size that is not that of their content.
  if (source.facts.st_blocks > 0 || source.facts.st_size > getpagesize()) {
    // Another program may have read the start of standard input.
    source.start = std::max<off_t>(lseek(source.file.get(), 0, SEEK_CUR), 0);
    source.offer.size_bytes = std::max<off_t>(source.facts.st_size - source.start, 0);
  }
  posix_fadvise(source.file.get(), 0, 0, POSIX_FADV_SEQUENTIAL);
  return source;
}

Result<std::size_t> read_chunk(const Source& source, std::span<std::byte> chunk) {
  for (;;) {
    const ssize_t count = read(source.file.get(), chunk.data(), chunk.size());
    if (count >= 0) return static_cast<std::size_t>(count);
    if (errno != EINTR) return fail_errno(source.label);
  }
}

// The server says nothing while a file is on its way, unless it gives up.
Result<> check_server_waits(Connection& connection) {
  const auto message = connection.next_size(mono_now());
  if (message) return receive_reply<Nothing>(connection).map([](Nothing) {});
  if (message.error().code == transfer::Code::timed_out) return {};
  return fail(message.error());
}

// A connection has no descriptor to poll beside the source's, so it is looked at in between.
Result<> await_input(Connection& connection, Pipeline& pipeline, const Source& source, Duration timeout) {
  constexpr int kServerCheckIntervalMs = 100;
  pollfd input{source.file.get(), POLLIN, 0};
  if (S_ISREG(source.facts.st_mode) || poll(&input, 1, 0) > 0) return {};
  VERBENA_TRY(pipeline.finish_all());
  for (const MonoTime start = mono_now(); mono_now() - start < timeout;) {
    const int ready = poll(&input, 1, kServerCheckIntervalMs);
    if (ready > 0) return {};
    if (ready < 0 && errno != EINTR) return fail_errno(source.label);
    VERBENA_TRY(check_server_waits(connection));
  }
  return fail(Cause::timed_out,
              "timed out: nothing moved for " + format_duration(timeout) + " on " + source.label);
}

Failure changed(const Source& source) {
  return fail(Cause::failed, source.label + " changed while it was being sent");
}

Result<> check_size_and_time(const Source& source, std::uint64_t bytes_read) {
  struct stat now{};
  if (fstat(source.file.get(), &now) != 0) return fail_errno(source.label);
  const bool same = bytes_read == source.offer.size_bytes && now.st_size == source.facts.st_size &&
                    now.st_mtim.tv_sec == source.facts.st_mtim.tv_sec &&
                    now.st_mtim.tv_nsec == source.facts.st_mtim.tv_nsec;
  return same ? Result<>() : changed(source);
}

// Sends a source's bytes, and fails unless they are all of it.
class ContentSender {
 public:
  ContentSender(Connection& connection, Pipeline& pipeline, const Source& source, const FileOrder& order,
                Duration timeout)
      : connection_(connection), pipeline_(pipeline), source_(source), order_(order), timeout_(timeout) {}

  Result<Tally> send() {
    VERBENA_TRY(source_.offer.size_bytes ? send_sized(*source_.offer.size_bytes) : send_stream());
    VERBENA_TRY(pipeline_.finish_all());
    return Tally{total_, checksum_.value()};
  }

 private:
  // Reads up to `most` bytes into the next free part of the pipeline's memory.
  Result<Bytes> read_next(std::uint64_t most) {
    // Nothing moves while a read blocks, as one from a pipe may for long.
    const std::size_t depth = S_ISFIFO(source_.facts.st_mode) ? 1 : kChunksInFlight;
    if (pipeline_.in_flight() == depth) VERBENA_TRY(pipeline_.finish_oldest());
    const auto chunk =
        pipeline_.memory().subspan(turn_++ % depth * kChunkBytes, std::min<std::uint64_t>(most, kChunkBytes));
    VERBENA_TRY(await_input(connection_, pipeline_, source_, timeout_));
    VERBENA_ASSIGN(const std::size_t size, read_chunk(source_, chunk));
    total_ += size;
    return chunk.first(size);
  }

  void note(Bytes chunk) {
    checksum_.add(chunk);
    if (order_.progress) order_.progress(total_, source_.offer.size_bytes);
  }

  Result<> send_stream() {
    TarWatch tar;
    for (;;) {
      VERBENA_ASSIGN(const Bytes chunk, read_next(kChunkBytes));
      if (chunk.empty()) break;
      pipeline_.start_send(chunk);
      note(chunk);
      tar.add(transfer::text_of(chunk));
    }
    if (source_.archive) return source_.archive->finish();
    const std::string& name = source_.offer.name;
    const bool named_as_tar = name.find(".tar") != std::string::npos || name.ends_with(".tgz");
    // `split` names the parts of an archive NAME.tar.aa and so on.
    const bool is_whole_tar = total_ > 0 ? name.find(".tar.") == std::string::npos : named_as_tar;
    if (tar.is_cut_short() && is_whole_tar && !S_ISREG(source_.facts.st_mode))
      return fail(Cause::failed, "the tar archive from " + source_.label + " is cut short");
    if (total_ == 0 && source_.offer.overwrite && S_ISFIFO(source_.facts.st_mode))
      return fail(Cause::failed, source_.label + " gave nothing, so it replaces no file");
    return {};
  }

  Result<> send_sized(std::uint64_t size) {
    while (total_ < size) {
      const std::uint64_t left = size - total_;
      VERBENA_ASSIGN(const Bytes chunk, read_next(left > kChunkBytes ? left - kLeastTailBytes : left));
      if (chunk.empty()) return changed(source_);
      if (total_ < size) pipeline_.start_send(chunk);
      note(chunk);
      if (total_ == size) VERBENA_TRY(read_again_and_send(chunk));
    }
    return check_size_and_time(source_, total_);
  }

  // Writes through a mapping leave a file's times as they were. But if two readings agree, that was its
  // content between them. Meanwhile single bytes of the tail keep the server from giving up.
  Result<> read_again_and_send(Bytes tail) {
    VERBENA_TRY(check_size_and_time(source_, total_));
    VERBENA_TRY(pipeline_.finish_all());
    const auto spare = pipeline_.memory().subspan(turn_ % kChunksInFlight * kChunkBytes, kChunkBytes);
    const Duration pause = std::min<Duration>(timeout_ / 4, std::chrono::seconds(5));
    if (lseek(source_.file.get(), source_.start, SEEK_SET) < 0) return fail_errno(source_.label);
    Checksum again;
    MonoTime last_sent = mono_now();
    for (std::uint64_t left = total_; left > 0;) {
      VERBENA_ASSIGN(const std::size_t size,
                     read_chunk(source_, spare.first(std::min<std::uint64_t>(left, kChunkBytes))));
      if (size == 0) return changed(source_);
      again.add(spare.first(size));
      left -= size;
      if (mono_now() - last_sent < pause || tail.size() == 1) continue;
      pipeline_.start_send(tail.first(1));
      VERBENA_TRY(pipeline_.finish_all());
      tail = tail.subspan(1);
      last_sent = mono_now();
    }
    if (again.value() != checksum_.value()) return changed(source_);
    pipeline_.start_send(tail);
    return {};
  }

  Connection& connection_;
  Pipeline& pipeline_;
  const Source& source_;
  const FileOrder& order_;
  Duration timeout_;
  Checksum checksum_;
  std::uint64_t total_ = 0;
  std::size_t turn_ = 0;
};

Failure not_stored(const FileOffer& offer, const Error& why) {
  return fail(why.cause, offer.name + " was not stored: " + why.text());
}

// Once the server may have the tally, it may store the file whether or not its answer arrives.
Result<> commit(Connection& connection, const FileOffer& offer, const Tally& tally) {
  const Result<> sent =
      send_text(connection, "").and_then([&] { return send_text(connection, transfer::encode(tally)); });
  const auto answer = connection.next_size();
  if (answer) return receive_reply<Nothing>(connection).map([](Nothing) {});
  const transfer::Result<> received = connection.flush();
  if (received ? !sent : received.error().code != transfer::Code::outcome_unknown) {
    return not_stored(offer, fail(answer.error()).value());
  }
  return fail(Cause::failed, "outcome unknown: all was sent, but the server did not say that it stored it: " +
                                 answer.error().message);
}

}  // namespace

Result<SentFile> send_file(const Target& target, const FileOrder& order) {
  VERBENA_ASSIGN(const Source source, open_source(order));
  VERBENA_ASSIGN(Connection connection, connect(target));
  VERBENA_TRY(call<Nothing>(connection, Service::store, source.offer));
  VERBENA_TRY(connection.flush());
  const transfer::Statistics before = connection.statistics();
  const MonoTime start = mono_now();
  VERBENA_ASSIGN(const auto pipeline,
                 Pipeline::make(connection, kChunksInFlight * kChunkBytes, Pipeline::Use::sending));
  const Result<Tally> tally = ContentSender(connection, *pipeline, source, order, target.timeout).send();
  if (!tally) {
    connection.abort(tally.error().text());
    return not_stored(source.offer, tally.error());
  }
  if (const auto flushed = connection.flush(); !flushed)
    return not_stored(source.offer, fail(flushed.error()).value());
  SentFile sent{source.offer.name, tally->checksum, traffic_since(connection, before, {})};
  VERBENA_TRY(commit(connection, source.offer, *tally));
  sent.traffic.elapsed = mono_now() - start;
  sent.traffic.downgrades = connection.statistics().downgrades;
  static_cast<void>(connection.close());
  return sent;
}

}  // namespace verbena::probe
