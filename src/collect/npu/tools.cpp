#include "collect/npu/tools.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <thread>

#include "base/text.hpp"
#include "os/find_program.hpp"

namespace verbena::npu {
namespace {

constexpr Duration kFirstBusyPause = std::chrono::milliseconds(100);
constexpr int kBusyRetries = 4;

Reading<std::string> locate_tool(const std::string& name, const std::string& folder) {
  if (!folder.empty()) {
    std::string path = folder + "/" + name;
    if (access(path.c_str(), X_OK) != 0) return errno_error(errno, path);
    return path;
  }
  auto found = find_program(name, {"/usr/local/Ascend/driver/tools", "/usr/local/sbin", "/usr/local/bin"});
  if (!found && found.error().cause == Cause::denied && geteuid() == 0) {
    found.error().message += "; name its folder with --npu-tools to run it anyway";
  }
  return found;
}

// Where there are chips, a missing tool is a fault and not a lack of support.
Error as_fault(Error error) {
  if (error.cause == Cause::unsupported) error.cause = Cause::failed;
  return error;
}

}  // namespace

Tools find_tools(const std::string& folder) {
  Tools tools;
  for (Tool* tool : {&tools.smi, &tools.hccn}) tool->path = locate_tool(tool->name, folder);
  return tools;
}

Reply CallRun::call(const Tool& tool, const std::vector<std::string>& arguments) {
  const MonoTime deadline = mono_now() + timeout_;
  Duration pause = kFirstBusyPause;
  for (int retries = 0;; ++retries, pause *= 2) {
    Reply reply = call_once(tool, arguments);
    if (!reply.is_busy()) return reply;
    // A chip that stays busy is waited for once in a run, not once for each call.
    patient_ = patient_ && retries < kBusyRetries && mono_now() + pause < deadline;
    if (!patient_) return reply;
    std::this_thread::sleep_for(pause);
  }
}

Reply CallRun::call_once(const Tool& tool, const std::vector<std::string>& arguments) {
  if (hang_) return Reply(*hang_);
  if (!tool.path) return Reply(as_fault(tool.path.error()));
  auto output = runner_.run({.program = *tool.path, .arguments = arguments, .timeout = timeout_});
  const std::string command = tool.name + " " + join(arguments, " ");
  if (output) return {command, std::move(*output)};
  if (output.error().cause != Cause::timed_out) return Reply(as_fault(output.error()));
  // The runner's message starts with the program's name.
  hang_ = Error{Cause::timed_out, command + output.error().message.substr(tool.name.size())};
  return Reply(*hang_);
}

}  // namespace verbena::npu
