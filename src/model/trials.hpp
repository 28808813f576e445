#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/reading.hpp"
#include "base/time.hpp"
#include "model/device.hpp"

namespace verbena {

// What `check` learns by trying. Unlike a snapshot, this takes resources and moves data.

// An active port, and what to reach it by.
struct Rail {
  std::string device;
  unsigned port = 1;
  bool is_iwarp = false;
  bool has_queue_pairs = true;        // reliable connected ones, which EFA lacks
  std::optional<unsigned> gid_index;  // on RoCE
  struct Address {
    std::string netdev;
    IpAddress ip;
  };
  std::vector<Address> addresses;  // routable ones

  std::string name() const { return port_name(device, port); }
};

struct TrialPlan {
  std::vector<std::string> devices;  // to open
  std::vector<Rail> rails;
};

struct Moved {
  std::uint64_t bytes = 0;
  std::uint64_t tcp_bytes = 0;
  double bytes_per_second = 0;
  std::string downgrade;  // why not all of it went by RDMA write
};

// One end of a connection.
struct PathEnd {
  std::optional<unsigned> mtu;
  std::string link_layer;  // empty if unknown
  std::string gid_type;
};

// One way to one peer. `rail` is empty for the host's own route: to a server, or where no rail has one.
struct PeerTrial {
  std::string peer;  // as the user wrote it
  bool is_server = false;
  std::string rail;
  std::string source;
  std::string destination;
  Reading<Duration> reach;
  Reading<Moved> moved;
  PathEnd local;
  PathEnd remote;
};

struct SoakTrial {
  std::string peer;  // empty for loopback
  Reading<Moved> moved;
  Reading<CounterSample> before;
  Reading<CounterSample> after;
};

struct Trials {
  bool traffic_allowed = true;
  std::map<std::string, Result<>> opens;  // by device
  // By rail.
  std::map<std::string, Reading<Moved>> loopbacks;
  std::map<std::string, Reading<Duration>> self_pings;
  std::map<std::string, SoakTrial> soaks;
  std::optional<double> least_soak_gbps;
  bool soaked = false;
  std::vector<PeerTrial> peers;
};

}  // namespace verbena
