#pragma once

#include <span>

#include "faults/rules.hpp"

namespace verbena::checks {

struct CatalogueEntry {
  CheckInfo info;
  Rule* rule;
  // An unknown leaves the run undecided. Those that find nothing unless the user asks for them are so too.
  bool required = false;
};

std::span<const CatalogueEntry> catalogue();

}  // namespace verbena::checks
