#pragma once

#include <optional>
#include <string>
#include <vector>

#include "explain/incident.hpp"

// Each of these gives the causes of one family that fit an incident, the best first.
namespace verbena::explain {

using Candidates = std::vector<Candidate>;

// Those that one sign leads to.
struct Lead {
  const Sign* sign = nullptr;
  Candidates candidates;

  bool is_firm() const { return !candidates.empty() && candidates.front().certainty >= Certainty::likely; }
};

// Links that fell, by the log, the histories or the state.
Lead fallen_links(const Incident& incident);
// Requests that got no answer, or the wrong one.
Lead failed_requests(const Incident& incident);
Lead unanswered_requests(const Incident& incident, const Signs& signs);
// Calls that the kernel refused.
Lead refused_calls(const Incident& incident);
// A process that ended by itself or was killed, and not because the network failed.
Lead first_death(const Incident& incident);
// A job that went between nodes by TCP, and why.
Candidates fall_back(const Incident& incident);
// A library that found no device that it could use.
Candidates missing_devices(const Incident& incident);
// What is left to say when the log holds only errors that follow another.
Candidates aftermath(const Incident& incident);
// Limits that the agent saw a job come near, at that place or, if it has no node, anywhere.
Candidates recorded_limits(const Incident& incident, const Place& where);

// What the nodes' records show to be wrong between the two ends of a sign.
std::optional<Candidate> wrong_gid(const Incident& incident, const Sign& sign);
std::optional<Candidate> wrong_mtu(const Incident& incident, const Sign& sign);
std::optional<Candidate> wrong_partition(const Incident& incident, const Sign& sign);
std::optional<Candidate> wrong_route(const Incident& incident, const Sign& sign);
// None if it is unknown, or differs among the ports that the place may mean.
std::optional<unsigned> mtu_at(const Incident& incident, const Place& end);

// The end that failing pairs share.
struct Suspect {
  Place place;               // its node is empty if no end stands out
  std::size_t partners = 0;  // the nodes with which it failed
  bool complains = false;    // it reported a failure too, so it was alive
  Signs signs;               // that involve it, or all if there is none
};
Suspect shared_end(const Signs& signs);

// A candidate at the sign's own place, with its line as evidence.
Candidate candidate_from(const Sign& sign, Cause cause, Certainty certainty, std::string summary);
// The first few, with one of each node before a second of any.
std::vector<Evidence> evidence_of(const Signs& signs, std::size_t most = 4);
// "gpu017 mlx5_3/1", or `otherwise` if nothing is known of the place.
std::string named(const Place& place, std::string_view otherwise);
void append(Candidates& to, Candidates more);

}  // namespace verbena::explain
