// Reads a node's RDMA devices and who holds their resources, as `verbena status` and `verbena res` do.
// Link with verbena::node. It only reads, and never prints, exits or installs a signal handler.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace verbena::node {

// Throughout, an empty optional, or a name that a map lacks, is a value that is unknown.

struct Port {
  unsigned number = 0;
  std::optional<std::string> state;       // down, init, armed, active
  std::optional<std::string> link_layer;  // infiniband, ethernet, unspecified
  std::optional<double> rate_gbps;
  std::optional<std::string> netdev;
  std::map<std::string, std::uint64_t> counters;  // by common name: transmit_bytes, symbol_errors, ...
  std::map<std::string, double> rates;            // the same, a second, over Options::window
  std::string role;                               // fabric, management, internal or unused
};

struct Owner {
  std::optional<std::uint32_t> pid;  // none for the kernel, or a process of another pid namespace
  std::optional<std::string> command;
  std::optional<std::string> job;     // slurm:ID, pod:UID, container:ID or unit:NAME
  std::optional<std::string> module;  // of a kernel owner
  std::map<std::string, std::uint64_t> counts;
  std::optional<std::uint64_t> mr_bytes;
  std::optional<std::string> pod;  // NAMESPACE/NAME
};

struct Device {
  std::string name;
  std::optional<std::string> driver;
  std::optional<std::string> firmware;
  std::optional<std::string> pci_address;
  std::optional<int> numa_node;
  std::vector<Port> ports;
  std::map<std::string, std::uint64_t> counts;  // pd, cq, qp, cm_id, mr, ctx, srq
  std::vector<Owner> owners;                    // with Options::owners
};

struct Problem {
  std::string subject;
  std::string message;
};

struct Report {
  std::vector<Device> devices;
  std::vector<Problem> problems;  // the faults that were found, and what could not be read
};

struct Options {
  std::string root;                  // the folder that stands for "/"
  bool use_kernel = true;            // false to read only files, as --root does
  std::vector<std::string> devices;  // globs; empty for all
  std::vector<std::string> exclude;
  std::chrono::nanoseconds timeout = std::chrono::seconds(5);  // for one device
  std::chrono::nanoseconds window{0};                          // between the two samples behind rates
  bool owners = false;                                         // costs a walk over every object
};

// Returns what could be read in time. A read that hangs leaves its thread behind, asleep and with all signals
// blocked, until the kernel lets it go.
Report read(const Options& options = {});

}  // namespace verbena::node
