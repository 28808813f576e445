#include "cli/explain/log_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <ctime>
#include <set>

#include "base/text.hpp"
#include "explain/log/log_reader.hpp"
#include "os/fd.hpp"
#include "os/files.hpp"

namespace verbena::explain {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kMostLogs = 65'536;
constexpr unsigned kDeepestFolder = 16;
constexpr std::uint64_t kLargestUtf16 = 64 * kMiB;

WallTime time_of(const statx_timestamp& stamp) {
  // A file can have any time, and the clock holds only 292 years.
  const auto seconds = std::clamp<std::int64_t>(stamp.tv_sec, 0, 7'000'000'000);
  return WallTime(std::chrono::seconds(seconds) + std::chrono::nanoseconds(stamp.tv_nsec));
}

Result<> check_not_packed(std::string_view start, const std::string& name) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kPackers{
      {{"\x1f\x8b\x08"sv, "zcat"},
       {"\x28\xb5\x2f\xfd"sv, "zstdcat"},
       {"\xfd\x37zXZ"sv, "xzcat"},
       {"BZh91AY"sv, "bzcat"},
       {"PK\x03\x04"sv, "unzip -p"}}};
  for (const auto& [magic, command] : kPackers) {
    if (start.starts_with(magic))
      return invalid(fmt::format("{} is compressed; use `{} FILE | verbena explain -`", name, command));
  }
  return {};
}

class LogFiles {
 public:
  explicit LogFiles(std::vector<Problem>& problems) : problems_(problems) {}

  Result<> add(const std::string& path, unsigned depth) {
    const bool is_input = path == "-";
    const std::string name = is_input ? "standard input" : path;
    // In a folder, a pipe would block for ever.
    struct stat kind{};
    if (depth > 0 && ::stat(path.c_str(), &kind) == 0 && !S_ISREG(kind.st_mode) && !S_ISDIR(kind.st_mode))
      return {};
    const Fd file(is_input ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
    struct statx about{};
    if (!file || ::statx(file.get(), "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &about) != 0)
      return fail_errno(name);
    // Read twice, a log would seem to tell of each fall twice.
    if (!seen_.insert({about.stx_dev_major, about.stx_dev_minor, about.stx_ino}).second) return {};
    if (S_ISDIR(about.stx_mode)) return add_folder(path, depth);
    if (log.files.size() >= kMostLogs) return invalid(fmt::format("more than {} logs", kMostLogs));
    LogFile facts{.name = name, .written = S_ISREG(about.stx_mode) ? time_of(about.stx_mtime) : wall_now()};
    if (S_ISREG(about.stx_mode) && (about.stx_mask & STATX_BTIME) != 0)
      facts.created = time_of(about.stx_btime);
    facts.utc_offset = utc_offset_at(*facts.written);
    return read(file.get(), facts);
  }

  JobLog log;

 private:
  // One file that cannot be read must not hide what thousands of others say.
  Result<> add_folder(const std::string& folder, unsigned depth) {
    if (depth >= kDeepestFolder)
      return invalid(fmt::format("{}: folders nest more than {} deep", folder, kDeepestFolder));
    VERBENA_ASSIGN(const auto names, list_folder(folder));
    for (const std::string& name : names) {
      const auto added = name.starts_with('.')
                             ? Result<>()
                             : add(folder + (folder.ends_with('/') ? "" : "/") + name, depth + 1);
      if (!added && log.files.size() >= kMostLogs) return added;
      if (!added) problems_.push_back({"log", added.error().text()});
    }
    return {};
  }

  static Result<std::size_t> read_some(int fd, std::span<char> room, const std::string& name) {
    ssize_t count = 0;
    while ((count = ::read(fd, room.data(), room.size())) < 0) {
      if (errno != EINTR) return fail_errno(name);
    }
    return static_cast<std::size_t>(count);
  }

  Result<> read(int fd, const LogFile& facts) {
    std::array<char, 4096> start{};
    VERBENA_ASSIGN(std::size_t count, read_some(fd, start, facts.name));
    const std::string_view piece(start.data(), count);
    VERBENA_TRY(check_not_packed(piece, facts.name));
    LogReader reader(log, facts);
    // PowerShell saves the output of kubectl so.
    if (piece.starts_with("\xff\xfe") || piece.starts_with("\xfe\xff")) {
      VERBENA_ASSIGN(const std::string rest, read_all(fd, kLargestUtf16, facts.name));
      const auto text = decode_text_file(std::string(piece) + rest);
      reader.feed(text ? *text : std::string(piece) + rest);
      count = 0;
    } else {
      reader.feed(piece.substr(piece.starts_with("\xef\xbb\xbf") ? 3 : 0));
    }
    while (count > 0) {
      VERBENA_ASSIGN(count, read_some(fd, reader.room(), facts.name));
      reader.filled(count);
    }
    reader.finish();
    return {};
  }

  std::vector<Problem>& problems_;
  std::set<std::array<std::uint64_t, 3>> seen_;
};

}  // namespace

Duration utc_offset_at(WallTime time) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm local{};
  localtime_r(&seconds, &local);
  return std::chrono::seconds(local.tm_gmtoff);
}

Result<JobLog> read_logs(const std::vector<std::string>& paths, std::vector<Problem>& problems) {
  LogFiles files(problems);
  for (const std::string& path : paths) {
    if (const auto added = files.add(path, 0); !added) return invalid(added.error().text());
  }
  if (!paths.empty() && files.log.files.empty())
    return invalid(problems.empty() ? paths.front() + " holds no file" : problems.front().message);
  return std::move(files.log);
}

}  // namespace verbena::explain
