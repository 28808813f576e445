#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/time.hpp"
#include "model/caller.hpp"

namespace verbena::run {

// One of the command's processes, as it was last seen.
struct SeenProcess {
  std::string command;
  CallerProcess limits;
  bool opened_device = false;
};

// A process that has a library for RDMA was moving bulk data over TCP.
struct TcpSighting {
  WallTime time{};
  unsigned pid = 0;
  std::string command;
  std::string library;
  std::string peer;
  std::map<std::string, std::string, std::less<>> variables;
  bool sees_devices = true;  // its /dev/infiniband has a verbs device, or could not be read

  bool uses_nccl() const { return library == "libnccl" || library == "librccl"; }
};

// What /proc showed of the command's processes while they ran.
struct Sightings {
  std::map<unsigned, SeenProcess> processes;  // by pid
  bool used_rdma = false;                     // one had a device open and memory pinned
  std::optional<TcpSighting> tcp;
};

}  // namespace verbena::run
