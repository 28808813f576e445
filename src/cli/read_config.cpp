#include "cli/read_config.hpp"

#include <sys/stat.h>

#include <cstdlib>

namespace verbena {

Result<Config> read_config(const Arguments& arguments) {
  auto path = arguments.text("--config");
  const char* usual = std::getenv("VERBENA_CONFIG");
  if (!path && usual != nullptr && *usual != '\0') path = usual;
  if (!path) return Config{};
  struct stat status{};
  if (stat(path->c_str(), &status) != 0 || S_ISREG(status.st_mode)) return load_config(*path);
  // A pipe gives its text once, and a second read would quietly give the defaults.
  static const Result<Config> piped = load_config(*path);
  return piped;
}

}  // namespace verbena
