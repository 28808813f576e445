#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "derive/resources/accounting.hpp"
#include "derive/resources/movement.hpp"
#include "model/history.hpp"
#include "model/snapshot.hpp"

// Who is sending, and who is stuck.
namespace verbena {

struct OwnerActivity {
  std::string device;
  Owner owner;
  std::optional<std::string> job;
  Movement movement;
};

enum class QpTrouble : std::uint8_t {
  error,
  stuck,  // it moved with its siblings, and has stopped while they go on
  still,  // the same, as far as a single interval shows
};
std::string_view to_string(QpTrouble trouble);

struct TroubledQp {
  std::string device;
  std::optional<unsigned> port;
  Owner owner;
  history::QueuePairEnds ends;
  QpTrouble trouble = QpTrouble::error;
  bool disconnected = false;              // by rdma_cm, which leaves even a healthy one in error
  std::optional<std::string> local_peer;  // the Owner::label of the other end, if that is on this node

  // "QP 18 at 198.51.100.2"
  std::string peer_text() const;
  // "QP 17 of train (167) is in error; its peer is QP 18 at 198.51.100.2"
  std::string text() const;
};

// A job that sends over TCP on a node with RDMA devices, while none of its queue pairs moves.
struct TcpJob {
  Owner owner;  // one of its processes
  std::string job;
  double bytes_per_second = 0;
  std::uint32_t connections = 0;
  std::string busiest_peer;

  // "sends 9.4 Gb/s over TCP, mostly to 198.51.100.2, and ..."
  std::string text() const;
};

struct Activity {
  std::vector<OwnerActivity> owners;
  std::vector<TroubledQp> queue_pairs;
  Reading<std::vector<TcpJob>> tcp_jobs;

  // What the next one goes on from.
  std::vector<std::shared_ptr<const DeviceActivity>> devices;
  std::shared_ptr<const Reading<TcpTraffic>> tcp;

  // By Owner::key and by job, which cannot be confused. An empty `device` sums over all.
  std::map<std::string, Movement> by_holder(std::string_view device = {},
                                            const OwnerFilter& filter = {}) const;
  // It was listed whole, so a queue pair that is not named is well or gone.
  bool knows_queue_pairs_of(std::string_view device) const;
};

// `before` is that of the snapshot before, or null, and is returned itself where nothing has been read again.
// Null for a snapshot without resources.
std::shared_ptr<const Activity> measure_activity(const Snapshot& snapshot,
                                                 const std::shared_ptr<const Activity>& before,
                                                 bool is_one_reading);

}  // namespace verbena
