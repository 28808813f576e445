#include <algorithm>
#include <map>
#include <set>

#include "explain/causes/causes.hpp"

namespace verbena::explain {
namespace {

// The port that most of the node's failures name. It is left open if they name several alike.
Place busiest_port(const Signs& signs, const std::string& node) {
  std::map<std::string, std::pair<std::size_t, Place>> counts;
  std::size_t total = 0;
  for (const Sign* sign : signs) {
    for (const Place& end : {sign->at, sign->peer}) {
      if (end.node != node || end.device.empty()) continue;
      auto& [count, place] = counts[end.device];
      ++count;
      ++total;
      if (!place.port) place = end;
    }
  }
  const auto most =
      std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second.first; });
  return most != counts.end() && 2 * most->second.first > total ? most->second.second : Place{node};
}

}  // namespace

Suspect shared_end(const Signs& signs) {
  std::map<std::string, std::set<std::string>> partners;
  std::set<std::string> complainers;
  std::size_t pairs = 0;
  for (const Sign* sign : signs) {
    complainers.insert(sign->at.node);
    if (sign->peer.node.empty()) continue;
    pairs += partners[sign->at.node].insert(sign->peer.node).second ? 1 : 0;
    partners[sign->peer.node].insert(sign->at.node);
  }
  partners.erase("");
  // The most partners; and of two that have only each other, the one that never spoke.
  const auto standing = [&complainers](const auto& entry) {
    return std::pair(entry.second.size(), !complainers.contains(entry.first));
  };
  const auto best = std::ranges::max_element(partners, {}, standing);
  if (best == partners.end() || 2 * best->second.size() <= pairs ||
      std::ranges::count(partners, standing(*best), standing) > 1) {
    return {.signs = signs};
  }
  const std::string& node = best->first;
  Suspect suspect{busiest_port(signs, node), best->second.size(), complainers.contains(node)};
  std::ranges::copy_if(signs, std::back_inserter(suspect.signs), [&node](const Sign* sign) {
    return sign->at.node == node || sign->peer.node == node;
  });
  return suspect;
}

}  // namespace verbena::explain
