#include "probe/session.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>
#include <future>

#include "base/text.hpp"
#include "base/units.hpp"
#include "base/version.hpp"
#include "probe/files/receiver.hpp"
#include "probe/measure.hpp"
#include "transfer/rail_choice.hpp"

namespace verbena::probe {
namespace {

constexpr Duration kLongestErrand = std::chrono::minutes(10);

class Session {
 public:
  Session(Connection& connection, const ServerOptions& options, files::Store* store)
      : connection_(connection), options_(options), store_(store) {}

  Result<> answer(std::string_view message) {
    if (!message.empty() && message.front() != kServiceVersion) {
      return fail(Cause::unsupported,
                  fmt::format("a request of version {}, where this server speaks version {}",
                              static_cast<unsigned char>(message.front()), kServiceVersion));
    }
    VERBENA_ASSIGN(const Call call, parse_record<Call>(transfer::bytes_of(message)));
    switch (call.service) {
      case Service::describe: return with(call, &Session::describe_host);
      case Service::bandwidth: return with(call, &Session::take_stream);
      case Service::latency: return with(call, &Session::echo);
      case Service::relay: return with(call, &Session::relay);
      case Service::off_fabric: return send_reply(connection_, PortNames{options_.off_fabric_ports});
      case Service::store: break;
    }
    return with(call, &Session::store);
  }

  void log(std::string_view text) const { options_.log(fmt::format("{}: {}", connection_.peer(), text)); }
  bool probed() const { return probed_; }

 private:
  template <class Record>
  Result<> with(const Call& call, Result<> (Session::*handler)(const Record&)) {
    VERBENA_ASSIGN(const Record record, parse_record<Record>(transfer::bytes_of(call.body)));
    return (this->*handler)(record);
  }

  Result<> describe_host(const Nothing& /*unused*/) {
    // As many as a reply can hold.
    constexpr std::size_t kMostEnds = 256;
    utsname host{};
    uname(&host);
    Description description{host.nodename, std::string(program_version())};
    if (options_.options.transport != transfer::Transport::tcp) {
      description.ends = transfer::own_ends(options_.options).value_or(transfer::FoundEnds()).ends;
    }
    std::erase_if(description.ends, [](const auto& end) { return end.spare && end.rail.address.empty(); });
    description.ends.resize(std::min(description.ends.size(), kMostEnds));
    return send_reply(connection_, description);
  }

  Result<> check_size(std::uint64_t size_bytes) {
    probed_ = true;
    if (size_bytes > 0 && size_bytes <= options_.max_probe_bytes) return {};
    return fail(Cause::failed,
                fmt::format("this server takes probes of 1 byte to {}; see its --max-probe-size",
                            format_bytes(options_.max_probe_bytes)));
  }

  Result<> take_stream(const std::uint64_t& size_bytes) {
    VERBENA_TRY(check_size(size_bytes));
    return serve_bandwidth(connection_, size_bytes);
  }

  Result<> echo(const std::uint64_t& size_bytes) {
    VERBENA_TRY(check_size(size_bytes));
    return serve_latency(connection_, size_bytes);
  }

  Result<> store(const files::Greeting& greeting) {
    if (store_ == nullptr)
      return fail(Cause::failed, "this server stores no files: it was started without --dir");
    return files::receive(connection_, greeting, *store_, options_, std::bind_front(&Session::log, this));
  }

  Result<> relay(const RemoteProbe& asked) {
    if (options_.options.key.empty()) return fail(Cause::denied, "a server without a key probes no other");
    VERBENA_TRY(check_size(asked.plan.size_bytes));
    RemoteProbe remote = asked;
    if (remote.plan.duration == Duration::zero()) remote.plan.duration = kLongestErrand;
    remote.plan.duration = std::min(remote.plan.duration, kLongestErrand);
    remote.target.timeout = std::min(remote.target.timeout, kLongestErrand);
    remote.target.options.key = options_.options.key;
    const transfer::Canceller stop = remote.target.options.canceller.emplace();
    log("asked for a probe of " + quoted_text(remote.target.address));
    auto job = std::async(std::launch::async, [&remote] { return run(remote.target, remote.plan); });
    const Result<> waited = keep_alive(job, remote.heartbeat);
    stop.cancel();
    VERBENA_TRY(waited);
    VERBENA_ASSIGN(const std::optional<Measurement> measurement, job.get());
    return send_reply(connection_, measurement);
  }

  // A client that has gone, or a server that is stopping, is noticed here and ends the job.
  Result<> keep_alive(const std::future<Result<Measurement>>& job, Duration heartbeat) {
    using namespace std::chrono_literals;
    while (job.wait_for(std::clamp<Duration>(heartbeat, 10ms, 250ms)) != std::future_status::ready) {
      VERBENA_TRY(send_reply(connection_, std::optional<Measurement>()));
      VERBENA_TRY(connection_.flush());
      if (options_.options.canceller->cancelled()) return fail(Cause::failed, "the server is stopping");
    }
    return {};
  }

  Connection& connection_;
  const ServerOptions& options_;
  files::Store* store_;
  bool probed_ = false;
};

}  // namespace

void serve_client(Connection& connection, const ServerOptions& options, files::Store* store) {
  Session session(connection, options, store);
  Result<> answered;
  while (answered) {
    const auto next = connection.next_size();
    if (!next && next.error().code == transfer::Code::closed) break;
    answered =
        receive_text(connection).and_then([&](const std::string& text) { return session.answer(text); });
  }
  for (const transfer::Downgrade& downgrade : connection.statistics().downgrades) {
    if (downgrade.side == transfer::Side::local) session.log(downgrade.message);
  }
  if (answered) {
    if (session.probed()) session.log("probed");
    return;
  }
  session.log(answered.error().text());
  if (options.options.canceller->cancelled()) return connection.abort("the server is stopping");
  const Reply refusal{answered.error().cause, answered.error().text()};
  if (send_text(connection, transfer::encode(refusal))) static_cast<void>(connection.close());
}

}  // namespace verbena::probe
