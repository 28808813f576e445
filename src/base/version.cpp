#include "base/version.hpp"

namespace verbena {

std::string_view program_version() { return VERBENA_VERSION; }

}  // namespace verbena
