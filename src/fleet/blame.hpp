#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/links.hpp"

namespace verbena::fleet {

enum class Scope : std::uint8_t {
  node,    // on all of its rails
  rail,    // of one node, or if none is named, between all nodes
  fabric,  // between most nodes, which are faster with a few of their peers
  pair,
};
// As seen from the first node named.
enum class Direction : std::uint8_t { both, sending, receiving };
std::string_view to_string(Scope scope);
std::string_view to_string(Direction direction);

// What some slow or failed results have in common.
struct Suspect {
  Scope scope = Scope::pair;
  std::vector<std::string> nodes;
  std::vector<std::string> rails;
  Direction direction = Direction::both;
  std::size_t slow = 0;
  std::size_t failed = 0;
  std::optional<double> bytes_per_second;  // the median of the slow ones
  std::optional<double> usual_bytes_per_second;
  std::string note;  // the first that its results have
};

struct Spread {
  std::optional<double> least_bytes_per_second;
  std::optional<double> most_bytes_per_second;
};

struct LinkVerdict {
  std::vector<std::optional<double>> usual_bytes_per_second;  // of each rail
  std::vector<Spread> spreads;                                // of each rail
  std::vector<Suspect> suspects;
};

// A result is slow below `threshold` times what is usual on its rail, and a rail below that share of the
// other rails. The fabric is slow where the usual speed is below that share of what nodes reach with their
// best peers. Every slow or failed result belongs to one suspect.
LinkVerdict blame_links(const LinkTest& test, double threshold);

bool is_slow(const LinkResult& result, const LinkVerdict& verdict, double threshold);

}  // namespace verbena::fleet
