#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "os/root.hpp"

namespace verbena {

// Finds the processes behind sockets.
class SocketOwners {
 public:
  explicit SocketOwners(Root host) : host_(std::move(host)) {}

  // The processes of the cgroup that a socket was made in. It needs no privilege, and gives none where the
  // host has version 1 of cgroups.
  std::vector<std::uint32_t> in_cgroup(std::uint64_t id);
  // The pid that has each socket open, among the processes whose files this one may see.
  std::map<std::uint64_t, std::uint32_t> by_inode(const std::set<std::uint64_t>& inodes) const;
  // False also where its files may not be seen.
  bool has_gpu_open(std::uint32_t pid) const;

 private:
  void index_cgroups(const std::string& folder, int depth);

  Root host_;
  std::map<std::uint64_t, std::string> folders_;  // by id; empty for one that was sought in vain
};

// The driver of a GPU or an NPU is loaded.
bool has_gpu_driver(const Root& host);

}  // namespace verbena
