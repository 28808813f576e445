#include "probe/file_sender.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "base/units.hpp"
#include "os/fd.hpp"
#include "probe/incoming_file.hpp"
#include "probe/pipeline.hpp"

namespace verbena::probe {
namespace {

struct Source {
  Fd file;
  std::string label;
  struct stat facts{};
  FileOffer offer;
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
    return invalid(source.label + " is a folder; send `tar c FOLDER` through standard input");
  }
  source.offer.name = order.name.empty() ? order.path.substr(order.path.rfind('/') + 1) : order.name;
  source.offer.overwrite = order.overwrite;
  VERBENA_TRY(check_file_name(source.offer.name));
  if (!S_ISREG(source.facts.st_mode)) return source;
  source.offer.permissions = source.facts.st_mode & 0777;
  // Files in /proc and /sys have no blocks, and a size that is not that of their content.
  if (source.facts.st_blocks > 0 || source.facts.st_size > getpagesize()) {
    // Another program may have read the start of standard input.
    const off_t start = std::max<off_t>(lseek(source.file.get(), 0, SEEK_CUR), 0);
    source.offer.size_bytes = std::max<off_t>(source.facts.st_size - start, 0);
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

Result<> check_unchanged(const Source& source, std::uint64_t bytes_read) {
  struct stat now{};
  if (!source.offer.size_bytes || fstat(source.file.get(), &now) != 0) return {};
  if (bytes_read == source.offer.size_bytes && now.st_mtim.tv_sec == source.facts.st_mtim.tv_sec &&
      now.st_mtim.tv_nsec == source.facts.st_mtim.tv_nsec) {
    return {};
  }
  return fail(Cause::failed, source.label + " changed while it was being sent");
}

Result<Tally> stream_content(Connection& connection, Pipeline& pipeline, const Source& source,
                             const FileOrder& order, Duration timeout) {
  // Nothing moves while a read blocks, as one from a pipe may for long.
  const std::size_t depth = S_ISFIFO(source.facts.st_mode) ? 1 : kChunksInFlight;
  Checksum checksum;
  std::uint64_t total = 0;
  for (std::size_t turn = 0;; ++turn) {
    if (pipeline.in_flight() == depth) VERBENA_TRY(pipeline.finish_oldest());
    const std::span<std::byte> chunk = pipeline.memory().subspan(turn % depth * kChunkBytes, kChunkBytes);
    VERBENA_TRY(await_input(connection, pipeline, source, timeout));
    VERBENA_ASSIGN(const std::size_t size, read_chunk(source, chunk));
    total += size;
    if (size == 0 || total > source.offer.size_bytes.value_or(UINT64_MAX)) break;
    pipeline.start_send(chunk.first(size));
    checksum.add(chunk.first(size));
    if (order.progress) order.progress(total, source.offer.size_bytes);
  }
  VERBENA_TRY(check_unchanged(source, total));
  VERBENA_TRY(pipeline.finish_all());
  return Tally{total, checksum.value()};
}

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
  const Result<Tally> tally = stream_content(connection, *pipeline, source, order, target.timeout);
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
