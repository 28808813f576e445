#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/history.hpp"

// What a job met on its nodes, and who was at the far end of its queue pairs.
namespace verbena::fleet {

// A node's port, or with no device the node as a whole.
struct End {
  std::string node;
  std::string device;
  std::optional<unsigned> port;

  std::string text() const;  // "gpu017 mlx5_1/1"
  // `other` is this, or a part of it.
  bool covers(const End& other) const;
  auto operator<=>(const End&) const = default;
};

struct JobEvent {
  End end;
  history::Event event;
  std::optional<End> peer;  // of a queue pair
};

// It tells of trouble, or of a link that came back. Congestion is left to the ranking of rates.
bool is_worth_telling(const history::Event& event);

struct AddressedEnd {
  End end;
  std::string address;
};

struct ConnectedEnd {
  End end;
  history::QueuePairEnds numbers;
};

// Finds each queue pair's peer by its address. Without one, the peer is the only queue pair that has the same
// two numbers the other way round, among the events and `connected`.
void find_peers(std::vector<JobEvent>& events, const std::vector<AddressedEnd>& addresses,
                const std::vector<ConnectedEnd>& connected);

}  // namespace verbena::fleet
