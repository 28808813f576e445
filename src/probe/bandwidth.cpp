// Messages stream from one buffer into one buffer, as in perftest. The clock stops after each round while the
// server's buffer is checked and cleared, and the next round has another pattern.
#include <algorithm>

#include "base/units.hpp"
#include "probe/measure.hpp"
#include "probe/pipeline.hpp"

namespace verbena::probe {
namespace {

constexpr Duration kLongestRound = std::chrono::seconds(1);

// Three, so that the next message is always announced before this one ends.
std::size_t messages_in_flight(std::uint64_t size_bytes) {
  return std::clamp<std::uint64_t>(8 * kMiB / size_bytes, 3, 64);
}

struct Round {
  std::uint64_t count = 0;
  Duration elapsed{};
};

// An empty message ends the round, and the server's empty answer says that all is there.
Result<Round> stream_round(Connection& connection, Pipeline& pipeline, const Plan& bounds) {
  const std::size_t depth = messages_in_flight(bounds.size_bytes);
  const MonoTime start = mono_now();
  std::uint64_t count = 0;
  do {
    pipeline.start_send(pipeline.memory());
    ++count;
    if (pipeline.in_flight() == depth) VERBENA_TRY(pipeline.finish_oldest());
  } while (!plan_is_met(bounds, count, mono_now() - start));
  pipeline.start_send({});
  VERBENA_TRY(pipeline.finish_all());
  VERBENA_TRY(connection.receive({}));
  return Round{count, mono_now() - start};
}

// Adds the round to `total`.
Result<> verified_round(Connection& connection, Pipeline& pipeline, const Plan& bounds, Measurement& total) {
  fill_with_pattern(pipeline.memory(), static_cast<std::uint64_t>(mono_now().time_since_epoch().count()));
  VERBENA_TRY(call<Nothing>(connection, Service::bandwidth, bounds.size_bytes));
  VERBENA_TRY(connection.flush());
  const transfer::Statistics before = connection.statistics();
  VERBENA_ASSIGN(const Round round, stream_round(connection, pipeline, bounds));
  const Tally sent{round.count, checksum_of(pipeline.memory())};
  VERBENA_ASSIGN(const Tally arrived, receive_reply<Tally>(connection));
  if (arrived != sent) return fail(Cause::malformed, "the data that arrived differs from what was sent");
  VERBENA_TRY(connection.flush());
  const Traffic moved = traffic_since(connection, before, {});
  const transfer::ByteCounts& bytes = moved.bytes;
  total.traffic.rails.resize(moved.rails.size());
  for (std::size_t i = 0; i < moved.rails.size(); ++i)
    total.traffic.rails[i].sent_bytes += moved.rails[i].sent_bytes;
  total.traffic.bytes.rdma += bytes.rdma;
  total.traffic.bytes.copied += bytes.copied;
  total.traffic.bytes.tcp += bytes.tcp;
  total.traffic.elapsed += round.elapsed;
  total.count += round.count;
  return {};
}

}  // namespace

Result<Measurement> measure_bandwidth(Connection& connection, const Plan& plan) {
  const transfer::Statistics before = connection.statistics();
  VERBENA_ASSIGN(const auto pipeline, Pipeline::make(connection, plan.size_bytes, Pipeline::Use::sending));
  Measurement warm_up;
  Plan bounds{plan.test, plan.size_bytes, std::clamp<std::uint64_t>(4 * kMiB / plan.size_bytes, 1, 64), {}};
  VERBENA_TRY(verified_round(connection, *pipeline, bounds, warm_up));
  Measurement total{.test = plan.test, .size_bytes = plan.size_bytes};
  while (!plan_is_met(plan, total.count, total.traffic.elapsed)) {
    bounds.count = plan.count == 0 ? 0 : plan.count - total.count;
    bounds.duration = plan.duration == Duration::zero()
                          ? kLongestRound
                          : std::min(kLongestRound, plan.duration - total.traffic.elapsed);
    VERBENA_TRY(verified_round(connection, *pipeline, bounds, total));
  }
  const Traffic timed = total.traffic;
  total.traffic = traffic_since(connection, before, timed.elapsed);
  total.traffic.bytes = timed.bytes;
  for (std::size_t i = 0; i < timed.rails.size(); ++i)
    total.traffic.rails[i].sent_bytes = timed.rails[i].sent_bytes;
  return total;
}

Result<> serve_bandwidth(Connection& connection, std::size_t size_bytes) {
  VERBENA_ASSIGN(const auto pipeline, Pipeline::make(connection, size_bytes, Pipeline::Use::receiving));
  // Touches every page, so that the faults are not timed.
  std::ranges::fill(pipeline->memory(), std::byte{0});
  VERBENA_TRY(send_reply(connection, Nothing{}));
  std::uint64_t count = 0;
  for (;; ++count) {
    while (pipeline->in_flight() < messages_in_flight(size_bytes))
      pipeline->start_receive(pipeline->memory());
    VERBENA_ASSIGN(const std::size_t size, pipeline->finish_oldest());
    if (size == 0) break;
    if (size != size_bytes) return fail(Cause::malformed, "protocol error: a message has the wrong size");
  }
  pipeline->cancel_all();
  VERBENA_TRY(connection.send({}));
  return send_reply(connection, Tally{count, checksum_of(pipeline->memory())});
}

}  // namespace verbena::probe
