#include "os/subprocess.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <thread>

#include "base/text.hpp"
#include "os/fd.hpp"
#include "os/files.hpp"

namespace verbena {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;

Subprocess shell_call(std::string script, Duration timeout = 60s) {
  return {.program = "/bin/sh", .arguments = {"-c", std::move(script)}, .timeout = timeout};
}

// A zombie counts as ended: an orphan is init's to reap.
bool process_ends(std::string_view pid) {
  for (const MonoTime deadline = mono_now() + 60s; mono_now() < deadline; std::this_thread::sleep_for(5ms)) {
    const auto status = read_file("/proc/" + std::string(trim(pid)) + "/stat", kMiB);
    if (!status || status->find(") Z ") != std::string::npos) return true;
  }
  return false;
}

TEST(Subprocess, KeepsBothStreamsAndTheStatus) {
  const auto output = run_subprocess(shell_call("echo out; echo err >&2; exit 11"));
  ASSERT_TRUE(output);
  EXPECT_EQ(output->out, "out\n");
  EXPECT_EQ(output->err, "err\n");
  EXPECT_EQ(output->exit_status, 11);
  EXPECT_FALSE(output->cut);
}

TEST(Subprocess, NoShellReadsTheArguments) {
  EXPECT_EQ(run_subprocess({"/bin/echo", {"$HOME; `id` *", "a  b"}})->out, "$HOME; `id` * a  b\n");
}

TEST(Subprocess, NamesAProgramThatCannotStart) {
  const auto output = run_subprocess({"/nonexistent/tool"});
  ASSERT_FALSE(output);
  EXPECT_EQ(output.error().message, "/nonexistent/tool: No such file or directory");
}

TEST(Subprocess, ADeathBySignalHasNoStatus) {
  EXPECT_EQ(run_subprocess(shell_call("kill -TERM $$"))->exit_status, std::nullopt);
}

TEST(Subprocess, KillsAndReapsAtTheDeadline) {
  SubprocessRunner runner;
  for (const char* script : {"trap '' TERM; sleep 600", "exec >&- 2>&-; sleep 600"}) {
    const auto output = runner.run(shell_call(script, 50ms));
    ASSERT_FALSE(output);
    EXPECT_EQ(output.error().cause, Cause::timed_out);
  }
  // On a loaded machine the killed program may need longer than one call waits for it.
  for (const MonoTime deadline = mono_now() + 60s; !runner.run(shell_call(":"));) {
    ASSERT_LT(mono_now(), deadline);
    std::this_thread::sleep_for(5ms);
  }
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1);
}

TEST(Subprocess, DoesNotWaitForAChildLeftBehindAndKillsIt) {
  const auto output = run_subprocess(shell_call("sleep 600 & echo $!"));
  ASSERT_TRUE(output);
  EXPECT_EQ(output->exit_status, 0);
  EXPECT_TRUE(process_ends(output->out));
}

TEST(Subprocess, CapsEndlessOutput) {
  Subprocess call = shell_call("yes & yes >&2");
  call.max_output_bytes = 1000;
  const auto output = run_subprocess(call);
  ASSERT_TRUE(output);
  EXPECT_TRUE(output->cut);
  EXPECT_EQ(output->out.size() + output->err.size(), 1000U);
}

TEST(Subprocess, OutputOfExactlyTheCapIsWhole) {
  const auto output = run_subprocess({.program = "/bin/echo", .arguments = {"abc"}, .max_output_bytes = 4});
  EXPECT_FALSE(output->cut);
}

TEST(Subprocess, PassesOnNoDescriptorInputOrLocale) {
  const Fd inheritable(fcntl(STDERR_FILENO, F_DUPFD, 77));
  const auto output =
      run_subprocess(shell_call("cat; test -e /proc/self/fd/77 && echo leaked; echo $LC_ALL"));
  EXPECT_EQ(output->out, "C\n");
}

}  // namespace
}  // namespace verbena
