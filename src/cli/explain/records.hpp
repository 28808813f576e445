#pragma once

#include <vector>

#include "cli/command.hpp"
#include "explain/inquiry.hpp"
#include "gather/inputs.hpp"

namespace verbena::explain {

// Adds to an inquiry that has its logs: this node (or the one of --root or --from) and `others`, each with
// its state and with its history around the failure. What cannot be read or asked becomes a problem.
Result<> add_records(const Arguments& arguments, const std::vector<fleet::Input>& others, Inquiry& inquiry);

}  // namespace verbena::explain
