#pragma once

#include <string>
#include <vector>

#include "collect/npu/reply.hpp"
#include "os/subprocess.hpp"

namespace verbena::npu {

struct Tool {
  std::string name;
  Reading<std::string> path;
};

struct Tools {
  Tool smi{"npu-smi"};
  Tool hccn{"hccn_tool"};
};

// In `folder`, whoever owns them; or if that is empty, on PATH and where the driver installs them.
Tools find_tools(const std::string& folder);

// Makes a run of calls, one at a time. Once a call has hung, the rest fail at once for the same reason.
class CallRun {
 public:
  CallRun(SubprocessRunner& runner, Duration timeout) : runner_(runner), timeout_(timeout) {}

  // Tries again while the tool says that it is busy.
  Reply call(const Tool& tool, const std::vector<std::string>& arguments);
  const std::optional<Error>& hang() const { return hang_; }

 private:
  Reply call_once(const Tool& tool, const std::vector<std::string>& arguments);

  SubprocessRunner& runner_;
  Duration timeout_;
  std::optional<Error> hang_;
  bool patient_ = true;
};

}  // namespace verbena::npu
