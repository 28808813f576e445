#include "agent/setup.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "config/preflight/inventory_file.hpp"
#include "os/files.hpp"

namespace verbena {
namespace {

enum class LockHolder : std::uint8_t { this_agent, another_agent, reader };

// A write lock takes the right to write, which tells an agent from anyone who can merely read the file. A
// file system without locks is used unlocked.
LockHolder try_write_lock(int file) {
  struct flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  if (fcntl(file, F_OFD_SETLK, &lock) == 0 || (errno != EAGAIN && errno != EACCES))
    return LockHolder::this_agent;
  const bool shared = fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_RDLCK;
  return shared ? LockHolder::reader : LockHolder::another_agent;
}

}  // namespace

MetricOptions metric_options(const MetricsConfig& config) {
  return {config.node_exporter, config.max_jobs, config.raw_counters};
}

Result<DeriveOptions> derive_options(const std::string& expect, const CollectOptions& collect) {
  if (expect.empty()) return DeriveOptions{.filter = collect.filter};
  VERBENA_ASSIGN(Inventory inventory, load_inventory(expect));
  return DeriveOptions{std::make_shared<const Inventory>(std::move(inventory)), collect.filter};
}

Result<Fd> claim_state_dir(const std::string& path) {
  if (const auto made = make_folders(path, 0700); !made)
    return invalid("the state folder " + made.error().text());
  if (faccessat(AT_FDCWD, path.c_str(), R_OK | X_OK, AT_EACCESS) != 0)
    return invalid("the state folder " + errno_error(errno, path).text());
  const std::string lock_path = path + "/agent.lock";
  // An agent that was just killed may still be exiting.
  const MonoTime deadline = mono_now() + std::chrono::seconds(1);
  for (;;) {
    Fd file(open(lock_path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
    if (!file) {
      const Error error = errno_error(errno, lock_path);
      const bool is_anothers = error.errno_value == EACCES && access(lock_path.c_str(), F_OK) == 0;
      if (is_anothers) return invalid("the state folder is another user's: " + error.text());
      return file;  // a disk that is full or read-only must not stop the alarms
    }
    const LockHolder holder = try_write_lock(file.get());
    if (holder == LockHolder::this_agent) return file;
    if (holder == LockHolder::reader && unlink(lock_path.c_str()) == 0) continue;
    if (mono_now() >= deadline) return fail(Cause::failed, "another agent uses the state folder " + path);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

}  // namespace verbena
