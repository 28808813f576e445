#include <linux/rds.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <cerrno>

#include "collect/rds/rds_info.hpp"
#include "collect/resources/loaded_module.hpp"
#include "collect/source.hpp"

namespace verbena {
namespace {

constexpr const char* kRdsJob = "rds";
constexpr int kMostRdsAttempts = 8;

// ENOSPC gives the length that is needed, and success returns the size of a record.
Result<RdsRecords> query_rds_socket(int socket, int option) {
  std::string bytes;
  for (int attempt = 0; attempt < kMostRdsAttempts; ++attempt) {
    auto length = static_cast<socklen_t>(bytes.size());
    const int record_bytes = getsockopt(socket, SOL_RDS, option, bytes.data(), &length);
    if (record_bytes >= 0) return RdsRecords{bytes.substr(0, length), static_cast<std::size_t>(record_bytes)};
    if (errno != ENOSPC) return fail_errno("RDS");
    bytes.assign(std::size_t{length} + length / 4 + 1024, '\0');
  }
  return fail(Cause::failed, "RDS: the list grows faster than it can be read");
}

Result<RdsState> read_rds(const Root& host) {
  VERBENA_ASSIGN(const bool loaded, module_is_loaded(host, "rds"));
  if (!loaded) return RdsState::not_loaded();
  const Fd socket(::socket(PF_RDS, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  struct stat status{};
  if (!socket || fstat(socket.get(), &status) != 0) return fail_errno("RDS socket");
  return read_rds_info([&](int option) { return query_rds_socket(socket.get(), option); }, status.st_ino);
}

class RdsSource : public Source {
 public:
  explicit RdsSource(CollectOptions options) : options_(std::move(options)) {}

  void start(Parts parts, Lanes& lanes) override {
    if (!has(parts, Parts::rds)) return;
    if (!options_.use_kernel) {
      latest_->set(std::make_shared<const RdsState>(RdsState::unknown(
          {Cause::unsupported, "only the running kernel knows RDS's state, and --root reads only files"})));
      return;
    }
    lanes.submit(
        {kRdsJob, kRdsJob, "", options_.timeout, [host = options_.root, latest = latest_]() -> Result<> {
           const auto state = read_rds(host);
           latest->set(std::make_shared<const RdsState>(state ? *state : RdsState::unknown(state.error())));
           VERBENA_TRY(state);
           return {};
         }});
  }

  void fill(Snapshot& snapshot, const Lanes& lanes) override {
    snapshot.rds = latest_->get();
    if (!lanes.stuck(kRdsJob, "")) return;
    snapshot.rds =
        std::make_shared<const RdsState>(RdsState::unknown({Cause::timed_out, "RDS does not answer"}));
  }

 private:
  CollectOptions options_;
  std::shared_ptr<Latest<RdsState>> latest_ = std::make_shared<Latest<RdsState>>();
};

}  // namespace

std::unique_ptr<Source> make_rds_source(const CollectOptions& options) {
  return std::make_unique<RdsSource>(options);
}

}  // namespace verbena
