#pragma once

#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "model/snapshot.hpp"
#include "probe/pairwise/launch.hpp"
#include "probe/pairwise/peer.hpp"
#include "probe/server.hpp"

// How the tasks of one launch find each other, with no MPI library: through a private folder on a file system
// that they share. Task 0 keeps rewriting the file "run", with a random secret and a count that shows that it
// lives. Each task answers in a file of its own with that secret, so that what an earlier launch left behind
// is never taken for an answer. The test is over when "run" is gone.
namespace verbena::fleet {

struct RendezvousOptions {
  Launch launch;
  std::string folder = ".";  // in which the private one is made
  std::string listen = ":0";
  std::string advertise;  // HOST or HOST:PORT; by default the address listened on, or else the host name
  std::string key;        // by default the run's secret
  std::vector<std::string> off_fabric_ports;
  Duration wait = std::chrono::minutes(2);
};

// For every task but 0: serves probes until the test is over.
Result<> serve_as_task(const RendezvousOptions& options);

// Task 0. Destroying it dismisses the others.
class RendezvousHost {
 public:
  static Result<std::unique_ptr<RendezvousHost>> start(RendezvousOptions options);
  RendezvousHost(const RendezvousHost&) = delete;
  RendezvousHost& operator=(const RendezvousHost&) = delete;
  ~RendezvousHost();

  const std::string& key() const { return options_.key; }
  // The tasks that answer in time, this one included. The others are added to `absent`.
  std::vector<Peer> gather(std::vector<Problem>& absent) const;

 private:
  explicit RendezvousHost(RendezvousOptions options) : options_(std::move(options)) {}
  Result<> announce(std::uint64_t beat) const;

  RendezvousOptions options_;
  std::string secret_;
  std::unique_ptr<probe::Server> server_;
  std::jthread heartbeat_;
};

}  // namespace verbena::fleet
