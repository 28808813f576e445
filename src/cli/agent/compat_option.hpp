#pragma once

#include "cli/command.hpp"

namespace verbena {

inline Option compat_option() {
  return {.name = "--compat",
          .value = "NAME",
          .help = "Also give the series of node_exporter's InfiniBand collector",
          .choices = {"node_exporter"}};
}

}  // namespace verbena
