#include "config/config.hpp"

#include <gmock/gmock.h>

#include "http/addresses.hpp"

namespace verbena::test {
namespace {

using namespace std::chrono_literals;

TEST(ConfigFile, AnEmptyFileGivesTheDefaults) {
  EXPECT_TRUE(parse_config("# nothing\n").value() == Config{});
}

TEST(ConfigFile, ReadsEachKindOfValue) {
  const Config config = parse_config(R"(
    [source]
    exclude = "mlx5_8"
    [agent]
    interval = "2s"
    state_dir = "state"
    token_file = "/run/token"
    [alarms.link_down]
    severity = "Warning"
    [alarms.resource_leak]
    objects = 7
    [notify]
    webhook = ["http://127.0.0.1:1/a", " https://[::1]/b "]
  )",
                                     "/etc/verbena")
                            .value();
  EXPECT_THAT(config.source.exclude, testing::ElementsAre("mlx5_8"));
  EXPECT_EQ(config.agent.interval, 2s);
  EXPECT_EQ(config.agent.state_dir, "/etc/verbena/state");
  EXPECT_EQ(config.agent.token_file, "/run/token");
  EXPECT_EQ(config.alarms.timing("link_down").severity, AlarmSeverity::warning);
  EXPECT_EQ(config.alarms.timing("link_down").repeat, 1h);
  EXPECT_EQ(config.alarms.thresholds.numbers.at("resource_leak.objects"), 7);
  EXPECT_EQ(config.notify.webhooks.at(1), "https://[::1]/b");
}

TEST(ConfigFile, ReadsTheSameAsSavedOnWindows) {
  EXPECT_TRUE(parse_config("\xEF\xBB\xBF[Agent]\r\nState-Dir = '/s'\r\n").value() ==
              parse_config("[agent]\nstate_dir = '/s'").value());
}

TEST(ConfigFile, AnErrorNamesTheLineAndTheCause) {
  for (const auto& [text, message] : {
           std::pair("[agent]\nintervall = '1s'", "line 2: intervall: unknown key; did you mean 'interval'?"),
           {"[agent]\ninterval = '0s'", "line 2: interval: must be from 1ms"},
           {"[agent]\ninterval = 5", "line 2: interval:"},
           {"[agent]\nlisten = 'gpu001:80'", "numeric address"},
           {"[agent]\nexpect = \"a\\u0000b\"", "NUL"},
           {"agent = 3", "line 1: agent:"},
           {"[alarms.linkdown]", "did you mean 'link_down'?"},
           {"[alarms.pause_storm]\nshare = 50", "must be from 0.001 to 1"},
           {"[alarms.pause_storm]\nshare = nan", "share"},
           {"[alarms.link_down]\nseverity = 'page'", "warning or critical"},
           {"[metrics]\nmax_jobs = -1", "max_jobs"},
           {"[notify]\nwebhook = 'ftp://host/'", "http://"},
           {"[source]\nroot = 'a'\nhost_root = 'b'", "give one"},
       }) {
    const auto config = parse_config(text);
    ASSERT_FALSE(config) << text;
    EXPECT_EQ(config.error().cause, Cause::invalid_input);
    EXPECT_THAT(config.error().message, testing::HasSubstr(message));
  }
}

TEST(Addresses, OnlyLoopbackCountsAsLoopback) {
  for (const char* text : {"127.0.0.1:1", "127.9.9.9:1", "localhost:1", "[::1]:1"}) {
    EXPECT_TRUE(parse_listen_address(text).value().is_loopback()) << text;
  }
  for (const char* text : {":1", "0.0.0.0:1", "[::]:1", "198.51.100.1:1"}) {
    EXPECT_FALSE(parse_listen_address(text).value().is_loopback()) << text;
  }
  EXPECT_FALSE(parse_listen_address("127.example:1"));
}

TEST(Addresses, AnOriginHoldsNoSecret) {
  EXPECT_EQ(url_origin("https://me:pass@hooks.example:8/T0/secret?key=1"), "https://hooks.example:8");
}

}  // namespace
}  // namespace verbena::test
