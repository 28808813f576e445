#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "collect/options.hpp"
#include "derive/tracker.hpp"
#include "faults/judge.hpp"

// How a command that reads once gets from its options to a derived node.
namespace verbena {

// All that the faults look at, apart from owners.
inline constexpr Parts kJudgedParts = Parts::devices | Parts::resource_counts | Parts::caller | Parts::cables;

// --expect and --state-dir.
std::vector<Option> judging_option_list();

struct Judging {
  DeriveOptions derive;
  JudgeOptions judge;

  std::shared_ptr<const NodeState> node_of(Snapshot snapshot) const {
    return derive_node(std::move(snapshot), derive);
  }
};

// Reads the files that the options name, and touches no device.
Result<Judging> read_judging(const Arguments& arguments);

// For a server to tell its clients: see off_fabric_ports.
std::vector<std::string> read_off_fabric_ports();

}  // namespace verbena
