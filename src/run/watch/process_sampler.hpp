#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "os/root.hpp"
#include "run/watch/sightings.hpp"

namespace verbena::run {

// Looks at a process and its descendants in /proc, which needs no privilege. A process that lives only
// between two samples is missed.
class ProcessSampler {
 public:
  ProcessSampler(Root root, unsigned pid) : root_(std::move(root)), living_{{pid, ""}} {}

  // This blocks while one of them holds the lock of its memory.
  void sample();
  const Sightings& sightings() const { return sightings_; }

 private:
  using BulkConnections = std::map<std::uint64_t, std::string>;

  void find_living();
  void look_at(unsigned pid);
  void look_for_tcp(unsigned pid, const std::set<std::uint64_t>& sockets);

  Root root_;
  std::map<unsigned, std::string> living_;              // each pid's start time; orphans stay here
  std::map<std::string, BulkConnections> connections_;  // of this sample, by network namespace
  Sightings sightings_;
};

// Notes that process's name and limits. It never blocks, and works on a zombie.
void note_limits(const Root& root, unsigned pid, Sightings& sightings);

}  // namespace verbena::run
