#include "probe/pairwise/rendezvous.hpp"

#include <fmt/core.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>

#include "base/condition.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "os/files.hpp"
#include "os/with_port.hpp"

namespace verbena::fleet {
namespace {

using namespace std::chrono_literals;

std::string private_folder(const RendezvousOptions& options) {
  return options.folder + "/.verbena-pairwise-" + options.launch.id;
}
std::string run_file(const RendezvousOptions& options) { return private_folder(options) + "/run"; }
std::string task_file(const RendezvousOptions& options, std::uint32_t rank) {
  return fmt::format("{}/task-{}", private_folder(options), rank);
}

// A thousand tasks must not swamp the file server.
Duration poll_interval(const Launch& launch) { return std::clamp<Duration>(launch.tasks * 2ms, 50ms, 2s); }

Result<> make_private_folder(const RendezvousOptions& options) {
  const std::string path = private_folder(options);
  struct stat about{};
  if ((::mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) || ::lstat(path.c_str(), &about) != 0) {
    return invalid(errno_error(errno, path).message +
                   "; give --rendezvous a folder that every task can write");
  }
  if (S_ISDIR(about.st_mode) && about.st_uid == ::geteuid() && (about.st_mode & 077) == 0) return {};
  return invalid(path +
                 " is not this user's alone, and it would hold the key; give --rendezvous another folder");
}

Result<std::string> random_secret() {
  std::array<std::uint64_t, 3> words{};
  if (::getentropy(words.data(), sizeof words) != 0) return fail_errno("getentropy");
  return fmt::format("{:016x}{:016x}{:016x}", words[0], words[1], words[2]);
}

// Listing the folder first makes an NFS client forget that a name was absent.
Result<std::string> read_shared(const RendezvousOptions& options, const std::string& path) {
  VERBENA_TRY(list_folder(private_folder(options)));
  return read_file(path, 4 * kKiB);
}

std::string own_host_name() {
  std::array<char, 256> name{};
  return ::gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "localhost";
}

std::string advertised_address(const RendezvousOptions& options, const probe::Server& server) {
  const std::string& bound = server.address();
  const bool everywhere = bound.starts_with("0.0.0.0:") || bound.starts_with("[::]:");
  if (options.advertise.empty() && !everywhere) return bound;
  return with_port(options.advertise.empty() ? own_host_name() : options.advertise, server.port());
}

Result<std::unique_ptr<probe::Server>> answer_call(const RendezvousOptions& options,
                                                   const std::string& secret) {
  VERBENA_ASSIGN(auto server,
                 probe::Server::start({.listen = options.listen,
                                       .options = {.key = options.key.empty() ? secret : options.key},
                                       .off_fabric_ports = options.off_fabric_ports}));
  const std::string answer =
      fmt::format("{}\n{}\n{}\n", secret, advertised_address(options, *server), options.launch.node_name);
  VERBENA_TRY(write_file_atomically(task_file(options, options.launch.rank), answer, 0600));
  return server;
}

std::optional<Peer> read_answer(const std::string& path, const std::string& secret) {
  const auto text = read_file(path, 4 * kKiB);
  const auto lines = split(text ? std::string_view(*text) : "", '\n');
  if (lines.size() < 3 || lines[0] != secret) return std::nullopt;
  return Peer{std::string(lines[1]), std::string(lines[2])};
}

}  // namespace

Result<> serve_as_task(const RendezvousOptions& options) {
  VERBENA_TRY(make_private_folder(options));
  std::unique_ptr<probe::Server> server;
  std::string latest;
  const auto secret_of = [](const std::string& run) { return run.substr(0, run.find('\n')); };
  for (MonoTime heard = mono_now(); mono_now() < heard + options.wait;
       std::this_thread::sleep_for(poll_interval(options.launch))) {
    const auto run = read_shared(options, run_file(options));
    if (!run && server && run.error().errno_value == ENOENT) return {};
    if (!run || *run == latest) continue;
    if (secret_of(*run) != secret_of(latest)) {
      server.reset();
      VERBENA_ASSIGN(server, answer_call(options, secret_of(*run)));
    }
    latest = *run;
    heard = mono_now();
  }
  ::rmdir(private_folder(options).c_str());
  return fail(Cause::timed_out,
              fmt::format("task {} heard nothing from task 0 for {}{}", options.launch.rank,
                          format_duration(options.wait),
                          server ? "" : "; is the --rendezvous folder shared by all nodes?"));
}

Result<std::unique_ptr<RendezvousHost>> RendezvousHost::start(RendezvousOptions options) {
  VERBENA_TRY(make_private_folder(options));
  std::unique_ptr<RendezvousHost> host(new RendezvousHost(std::move(options)));
  VERBENA_ASSIGN(host->secret_, random_secret());
  if (host->options_.key.empty()) host->options_.key = host->secret_;
  VERBENA_ASSIGN(host->server_, answer_call(host->options_, host->secret_));
  VERBENA_TRY(host->announce(0));
  host->heartbeat_ = std::jthread([self = host.get()](const std::stop_token& stop) {
    const Duration interval = std::min<Duration>(self->options_.wait / 4, 5s);
    // A beat that cannot be written is made up for by the next.
    for (std::uint64_t beat = 1; sleep_unless_stopped(stop, interval); ++beat) {
      static_cast<void>(self->announce(beat));
    }
  });
  return host;
}

RendezvousHost::~RendezvousHost() {
  heartbeat_ = {};
  ::unlink(run_file(options_).c_str());
  for (std::uint32_t rank = 0; rank < options_.launch.tasks; ++rank)
    ::unlink(task_file(options_, rank).c_str());
  ::rmdir(private_folder(options_).c_str());
}

Result<> RendezvousHost::announce(std::uint64_t beat) const {
  return write_file_atomically(run_file(options_), fmt::format("{}\n{}\n", secret_, beat), 0600);
}

std::vector<Peer> RendezvousHost::gather(std::vector<Problem>& absent) const {
  const std::uint32_t tasks = options_.launch.tasks;
  std::map<std::uint32_t, Peer> found;
  for (const MonoTime deadline = mono_now() + options_.wait;;
       std::this_thread::sleep_for(poll_interval(options_.launch))) {
    static_cast<void>(list_folder(private_folder(options_)));  // as in read_shared
    for (std::uint32_t rank = 0; rank < tasks; ++rank) {
      if (found.contains(rank)) continue;
      if (auto peer = read_answer(task_file(options_, rank), secret_)) found.emplace(rank, std::move(*peer));
    }
    if (found.size() == tasks || mono_now() >= deadline) break;
  }
  std::vector<Peer> peers;
  for (std::uint32_t rank = 0; rank < tasks; ++rank) {
    if (found.contains(rank)) {
      peers.push_back(found[rank]);
    } else {
      absent.push_back(
          {fmt::format("task{}", rank), "it did not report within " + format_duration(options_.wait) +
                                            "; is the --rendezvous folder shared by all nodes?"});
    }
  }
  return peers;
}

}  // namespace verbena::fleet
