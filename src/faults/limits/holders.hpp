#pragma once

#include "faults/fault.hpp"

namespace verbena::faults {

inline AlarmOwner holder_of(const OwnerTotal& total) {
  const Owner& owner = total.owner;
  if (owner.kind == OwnerKind::kernel) return {.module = owner.module};
  if (owner.kind != OwnerKind::process) return {};
  return {
      .pid = owner.pid, .command = owner.command.optional(), .job = total.job, .pod = owner.pod.optional()};
}

}  // namespace verbena::faults
