#include "probe/service.hpp"

#include <gmock/gmock.h>
#include <sys/utsname.h>

#include <future>

#include "probe/measure.hpp"
#include "probe/pipeline.hpp"
#include "probe/server.hpp"

namespace verbena::probe {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

transfer::Options tcp_with(std::string key) {
  return {.key = std::move(key), .transport = transfer::Transport::tcp};
}

struct Served {
  explicit Served(const std::string& key = "a key of sixteen bytes or more")
      : server(Server::start({.options = tcp_with(key), .timeout = 60s}).value()),
        target{server->address(), tcp_with(key), 60s} {}

  std::unique_ptr<Server> server;
  Target target;
};

const Plan kFewMessages{.size_bytes = 100'000, .count = 5};

TEST(Service, DescribesItsHost) {
  const Served served;
  utsname host{};
  uname(&host);
  const ServerFacts facts = describe(served.target).value();
  EXPECT_EQ(facts.host_name, host.nodename);
  EXPECT_THAT(facts.rails, testing::IsEmpty()) << "a server held to TCP offers none";
}

TEST(Service, AnswersProbesSideBySide) {
  const Served served;
  std::vector<std::future<Result<Measurement>>> probes;
  for (const probe::Test test : {probe::Test::bandwidth, probe::Test::latency, probe::Test::bandwidth}) {
    probes.push_back(std::async(std::launch::async,
                                [&served, test] { return run(served.target, Plan{test, 100'000, 5}); }));
  }
  for (auto& each : probes) {
    const Measurement measurement = each.get().value();
    EXPECT_EQ(measurement.traffic.bytes.tcp, 500'000U);
    EXPECT_EQ(measurement.traffic.way(), "tcp");
    EXPECT_EQ(measurement.latency.has_value(), measurement.test == probe::Test::latency);
  }
}

TEST(Service, OneServerProbesAnotherAndReturnsItsResultOrError) {
  const Served runner;
  const Served other;
  const Served stranger("some other key of sixteen bytes");
  EXPECT_EQ(run_from(runner.target, other.target, kFewMessages).value().traffic.bytes.tcp, 500'000U);
  EXPECT_EQ(run_from(runner.target, stranger.target, kFewMessages).error().cause, Cause::denied);
}

TEST(Service, AServerWithoutAKeyProbesNoOther) {
  const Served runner("");
  EXPECT_THAT(run_from(runner.target, runner.target, kFewMessages).error().message,
              HasSubstr("without a key"));
}

TEST(Service, StoppingEndsAProbeThatItRunsForAClient) {
  std::promise<void> asked;
  const Served other;
  const auto log = [&asked](const std::string& line) {
    if (line.find("asked for") != std::string::npos) asked.set_value();
  };
  auto runner = Server::start({.options = other.target.options, .log = log}).value();
  const Target target{runner->address(), other.target.options};
  auto relayed =
      std::async(std::launch::async, [&] { return run_from(target, other.target, {.duration = 10min}); });
  asked.get_future().wait();
  runner.reset();
  EXPECT_THAT(relayed.get().error().message, HasSubstr("stopping"));
}

// Runs a probe against a server that does `misbehave` after the first call.
Result<Measurement> against_faulty_server(probe::Test test,
                                          const std::function<void(Connection&)>& misbehave) {
  transfer::Listener listener = std::move(*transfer::listen("127.0.0.1:0", tcp_with("")));
  const auto server = std::async(std::launch::async, [&] {
    Connection connection = std::move(*listener.accept());
    EXPECT_TRUE(receive_text(connection) && send_reply(connection, Nothing{}));
    misbehave(connection);
    static_cast<void>(connection.next_size());
  });
  return run({listener.address(), tcp_with("")}, Plan{test, 64, 1});
}

TEST(Service, AProbeNoticesDamagedData) {
  const auto flip_a_bit = [](Connection& connection) {
    std::string message = receive_text(connection).value();
    message.back() ^= 1;
    return message;
  };
  const auto echoed = against_faulty_server(probe::Test::latency, [&](Connection& connection) {
    EXPECT_TRUE(send_text(connection, flip_a_bit(connection)));
  });
  EXPECT_EQ(echoed.error().cause, Cause::malformed);
  const auto streamed = against_faulty_server(probe::Test::bandwidth, [&](Connection& connection) {
    Tally tally{1, checksum_of(transfer::bytes_of(flip_a_bit(connection)))};
    while (!receive_text(connection).value().empty()) ++tally.count;
    EXPECT_TRUE(send_text(connection, "") && send_reply(connection, tally));
  });
  EXPECT_EQ(streamed.error().cause, Cause::malformed);
}

TEST(Latency, IsHalfOfTheRoundTripByNearestRank) {
  std::vector<Duration> round_trips;
  for (int i = 200; i > 0; --i) round_trips.emplace_back(2us * i);
  const Latency latency = one_way_latency(round_trips);
  EXPECT_DOUBLE_EQ(latency.min_us, 1);
  EXPECT_DOUBLE_EQ(latency.p50_us, 100);
  EXPECT_DOUBLE_EQ(latency.p99_us, 198);
  EXPECT_DOUBLE_EQ(latency.max_us, 200);
  EXPECT_DOUBLE_EQ(one_way_latency({6us}).p99_us, 3);
}

}  // namespace
}  // namespace verbena::probe
