#pragma once

#include <map>
#include <string>

#include "explain/inquiry.hpp"

namespace verbena::explain {

// Turns what a log calls an end (a rank, an address, a GID, a LID or a pod's name) into a node and a port.
class Directory {
 public:
  explicit Directory(const Inquiry& inquiry);

  // The node is empty if nothing tells it.
  Place local_place(const LogEvent& event) const;
  // An address that no known node has stands for its node.
  Place peer_place(const LogEvent& event) const;
  // The node behind a name in the log, which may be a pod's.
  std::string node_of(const std::string& host) const;
  Place place_of(const std::string& address) const { return find({.gid = address}); }
  // Its own line's, or else what its file said once for all.
  End local_end(const LogEvent& event) const;
  End peer_end(const LogEvent& event) const;

 private:
  void add(const NodeRecord& node);
  Place find(const End& end) const;
  std::string host_of(const LogEvent& event) const;

  const JobLog& log_;
  // A key that two nodes claim has an empty place.
  std::map<std::string, Place> addresses_;
  std::map<unsigned, Place> lids_;
  std::map<std::string, std::string> nodes_by_pod_;
  const LogFile* only_header_ = nullptr;
};

}  // namespace verbena::explain
