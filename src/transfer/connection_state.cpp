#include "transfer/connection_state.hpp"

#include <algorithm>

#include "base/time.hpp"
#include "base/units.hpp"
#include "transfer/result.hpp"
#include "transfer/tcp/stream.hpp"

namespace verbena::transfer {
namespace {

// While a queue pair carries the frames, TCP is all but silent, and a system call for each poll would be
// most of the latency.
constexpr Duration kStreamCheckInterval = std::chrono::milliseconds(1);

// Each read takes the socket's lock, which holds up the packets that are coming in. So when much of a body is
// still to come, the next read waits until some of it has.
constexpr std::size_t kBulkBytes = std::size_t{256} << 10;
constexpr Duration kBulkPause = std::chrono::microseconds(25);

}  // namespace

Connection::State::State(const Options& settings, Established established)
    : options(settings), link(std::move(established)), engine(options, link.plan, link.downgrades) {}

// Once one rail is up, the others get a little time, and after that they join when they can.
Result<> Connection::State::start_rails(Deadline deadline) {
  const RailSet& rails = engine.rails();
  Result<> waited = drive([&rails] { return rails.lead().has_value(); }, deadline);
  if (waited) {
    waited =
        drive([&rails] { return !rails.starting(); }, std::min(deadline, after(options.link_timeout / 2)));
  } else {
    engine.stop_starting();
  }
  if (rails.lead() != kStream) path.reset();  // A later rail may have come up before the first.
  push(mono_now());
  if (!waited && waited.error().code == Code::cancelled) return waited;
  // Any other ending may have come after messages, which the application must still get.
  const std::optional<Error>& ending = engine.ending();
  return ending && ending->code == Code::no_rdma ? Result<>(*ending) : Result<>();
}

// Writing can make room for more frames, and finishes sends, so the engine has the last word.
void Connection::State::push(Deadline now) {
  constexpr unsigned kMaxWritesInARow = 4;  // so that reading gets its turn
  engine.advance(now);
  for (unsigned i = 0; i < kMaxWritesInARow && write_stream(link.socket.get(), engine, lender); ++i) {
    wrote = true;
    engine.advance(now);
  }
  if (const Way lead = engine.rails().lead().value_or(kStream); !path && lead != kStream) {
    path = link.plan.rails[lead].path;
  }
  if (engine.ended()) link.fabrics.clear();
}

bool Connection::State::step(Deadline now) {
  bool moved = false;
  if (now >= next_stream_check || (engine.rails().up_count() == 0 && !awaits_bulk)) {
    const StreamRead read = read_stream(link.socket.get(), engine);
    moved = read.moved;
    awaits_bulk = read.missing_bytes >= kBulkBytes;
    next_stream_check = awaits_bulk ? mono_now() + kBulkPause : moved ? now : now + kStreamCheckInterval;
  }
  moved = engine.poll_rails() || moved;
  wrote = false;
  if (moved || !engine.outbox().empty() || now >= engine.next_timer()) push(now);
  return moved || wrote;
}

void Connection::State::sleep(Deadline until) {
  const auto events = static_cast<short>(engine.outbox().empty() ? POLLIN : POLLIN | POLLOUT);
  const RailSet& rails = engine.rails();
  std::vector<pollfd> watched{{link.socket.get(), events, 0}};
  for (Way rail = 0; rail < rails.size(); ++rail) {
    if (rails.connected(rail)) rails.fabric(rail).arm();
  }
  if (engine.poll_rails()) return push(mono_now());
  for (Way rail = 0; rail < rails.size(); ++rail) {
    const bool connected = rails.connected(rail);
    for (const int descriptor : connected ? rails.fabric(rail).descriptors() : std::array{-1, -1}) {
      watched.push_back({descriptor, POLLIN, 0});
    }
    if (connected) until = std::min(until, rails.fabric(rail).next_timer());
  }
  static_cast<void>(Waiter{std::min(until, engine.next_timer()), options.canceller}.wait(watched));
  if (watched[0].revents != 0) next_stream_check = {};
  for (Way rail = 0; rail < rails.size(); ++rail) {
    if ((watched[2 * rail + 1].revents | watched[2 * rail + 2].revents) != 0) rails.fabric(rail).woken();
  }
}

Result<> Connection::State::drive(const std::function<bool()>& done, Deadline deadline) {
  if (done()) return {};
  const bool has_idle_limit = options.idle_timeout > Duration::zero();
  for (MonoTime now = mono_now(), moved_at = now;; now = mono_now()) {
    if (step(now)) {
      moved_at = now;
      spinner.on_progress();
    }
    if (done()) return {};
    if (options.canceller && options.canceller->cancelled()) return cancellation();
    if (now >= deadline) return Error{Code::timed_out, "the deadline passed"};
    const Duration quiet = now - moved_at;
    if (has_idle_limit && quiet >= options.idle_timeout) {
      engine.abort(
          {Code::timed_out, "timed out: nothing moved for " + format_duration(options.idle_timeout)});
      push(now);
    } else if (now != moved_at && !spinner.keeps_spinning(quiet < options.spin)) {
      sleep(std::min(deadline, has_idle_limit ? moved_at + options.idle_timeout : kNever));
    }
  }
}

}  // namespace verbena::transfer
