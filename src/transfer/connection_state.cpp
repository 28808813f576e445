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
    : options(settings),
      link(std::move(established)),
      engine(options, link.fabric.get(), link.peer_geometry, link.downgrades) {}

// Writing can make room for more frames, and finishes sends, so the engine has the last word.
void Connection::State::push(Deadline now) {
  constexpr unsigned kMaxWritesInARow = 4;  // so that reading gets its turn
  engine.advance(now);
  for (unsigned i = 0; i < kMaxWritesInARow && write_stream(link.socket.get(), engine, lender); ++i) {
    wrote = true;
    engine.advance(now);
  }
  if (engine.fabric() == nullptr) link.fabric.reset();
}

bool Connection::State::step(Deadline now) {
  bool moved = false;
  if (now >= next_stream_check || (engine.fabric() == nullptr && !awaits_bulk)) {
    const StreamRead read = read_stream(link.socket.get(), engine);
    moved = read.moved;
    awaits_bulk = read.missing_bytes >= kBulkBytes;
    next_stream_check = awaits_bulk ? mono_now() + kBulkPause : moved ? now : now + kStreamCheckInterval;
  }
  moved = engine.poll_fabric() || moved;
  wrote = false;
  if (moved || !engine.outbox().empty() || now >= engine.next_timer()) push(now);
  return moved || wrote;
}

void Connection::State::sleep(Deadline until) {
  const auto events = static_cast<short>(engine.outbox().empty() ? POLLIN : POLLIN | POLLOUT);
  std::array<pollfd, 3> watched{{{link.socket.get(), events, 0}, {-1, POLLIN, 0}, {-1, POLLIN, 0}}};
  if (Fabric* fabric = engine.fabric()) {
    fabric->arm();
    if (engine.poll_fabric()) return push(mono_now());
    watched[1].fd = fabric->descriptors()[0];
    watched[2].fd = fabric->descriptors()[1];
    until = std::min(until, fabric->next_timer());
  }
  static_cast<void>(Waiter{std::min(until, engine.next_timer()), options.canceller}.wait(watched));
  if (watched[0].revents != 0) next_stream_check = {};
  if ((watched[1].revents | watched[2].revents) != 0) engine.fabric()->woken();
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
