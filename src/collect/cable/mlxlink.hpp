#pragma once

#include <string>
#include <string_view>

#include "model/cable.hpp"
#include "os/subprocess.hpp"

// NVIDIA's mlxlink, which is the only way to the module and the FEC of an InfiniBand port.
namespace verbena {

// From the output of `mlxlink -m -c --json`: the module, the FEC, and the reason for a link that is down.
Result<Cable> parse_mlxlink(std::string_view json);
Result<Cable> ask_mlxlink(SubprocessRunner& runner, const std::string& device, unsigned port,
                          Duration timeout);

}  // namespace verbena
