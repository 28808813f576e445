#pragma once

#include <string_view>

namespace verbena {

std::string_view program_version();

}  // namespace verbena
