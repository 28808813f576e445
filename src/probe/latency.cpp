// The server sends each message back. It is compared after the clock is read.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/units.hpp"
#include "probe/measure.hpp"
#include "probe/pipeline.hpp"

namespace verbena::probe {
namespace {

// Every sample is kept, so a test that is bounded only by time ends here at the latest.
constexpr std::size_t kMaxSamples = 10'000'000;

Result<Duration> round_trip(Connection& connection, std::span<std::byte> memory, std::uint64_t number) {
  const std::span<std::byte> sent = memory.first(memory.size() / 2);
  const std::span<std::byte> echo = memory.last(memory.size() / 2);
  fill_with_pattern(sent, number);
  const MonoTime start = mono_now();
  VERBENA_TRY(connection.send(sent));
  VERBENA_ASSIGN(const std::size_t size, connection.receive(echo));
  const Duration elapsed = mono_now() - start;
  if (size != sent.size() || std::memcmp(sent.data(), echo.data(), size) != 0) {
    return fail(Cause::malformed, "the data that came back differs from what was sent");
  }
  return elapsed;
}

}  // namespace

Latency one_way_latency(std::vector<Duration> round_trips) {
  std::ranges::sort(round_trips);
  const auto at = [&round_trips](std::size_t percent) {
    const std::size_t rank = std::max<std::size_t>((round_trips.size() * percent + 99) / 100, 1);
    return to_seconds(round_trips[rank - 1]) * 1e6 / 2;
  };
  return {at(0), at(50), at(99), at(100)};
}

Result<Measurement> measure_latency(Connection& connection, const Plan& plan) {
  if (plan.count > kMaxSamples) return invalid("a latency test takes at most 10000000 round trips");
  const std::uint64_t retries_before = connection.statistics().retries;
  VERBENA_ASSIGN(const auto pipeline,
                 Pipeline::make(connection, 2 * plan.size_bytes, Pipeline::Use::receiving));
  VERBENA_TRY(call<Nothing>(connection, Service::latency, plan.size_bytes));
  const std::uint64_t warm_ups = std::clamp<std::uint64_t>(kMiB / plan.size_bytes, 1, 16);
  for (std::uint64_t i = 0; i < warm_ups; ++i) VERBENA_TRY(round_trip(connection, pipeline->memory(), ~i));
  VERBENA_TRY(connection.flush());
  transfer::Statistics before = connection.statistics();
  before.retries = retries_before;
  std::vector<Duration> samples;
  Duration timed{};
  while (!plan_is_met(plan, samples.size(), timed) && samples.size() < kMaxSamples) {
    VERBENA_ASSIGN(const Duration sample, round_trip(connection, pipeline->memory(), samples.size()));
    samples.push_back(sample);
    timed += sample;
  }
  VERBENA_TRY(connection.send({}));
  VERBENA_TRY(connection.flush());
  const std::uint64_t count = samples.size();
  return Measurement{plan.test, plan.size_bytes, count, traffic_since(connection, before, timed),
                     one_way_latency(std::move(samples))};
}

Result<> serve_latency(Connection& connection, std::size_t size_bytes) {
  VERBENA_ASSIGN(const auto pipeline, Pipeline::make(connection, size_bytes, Pipeline::Use::receiving));
  VERBENA_TRY(send_reply(connection, Nothing{}));
  for (;;) {
    VERBENA_ASSIGN(const std::size_t size, connection.receive(pipeline->memory()));
    if (size == 0) return {};
    VERBENA_TRY(connection.send(pipeline->memory().first(size)));
  }
}

}  // namespace verbena::probe
