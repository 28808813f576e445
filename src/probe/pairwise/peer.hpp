#pragma once

#include <string>

namespace verbena::fleet {

// A server that takes part in a pairwise test.
struct Peer {
  std::string address;  // HOST:PORT, as the other peers reach it too
  std::string name;     // empty to take the host name that it tells
};

}  // namespace verbena::fleet
