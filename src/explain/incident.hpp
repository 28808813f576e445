#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "explain/inquiry.hpp"
#include "explain/timing.hpp"

namespace verbena::explain {

// An event of a log or a history, with its ends and its time worked out.
struct Sign {
  Symptom symptom = Symptom::harmless;
  Place at;
  Place peer;
  std::string gid;
  std::string peer_gid;
  std::optional<unsigned> gid_index;
  int error = 0;
  std::optional<std::uint64_t> memlock_bytes;
  bool is_outlived = false;
  std::optional<std::size_t> file;
  bool is_of_one_process = false;  // all of its lines
  bool has_lid = false;
  Evidence evidence;

  // By their order in one file, or else by times that differ more than clocks do.
  bool is_before(const Sign& other) const;
};

using Signs = std::vector<const Sign*>;

// How a port stands to the connections that failed.
enum class Involvement : std::uint8_t {
  none,
  unknown,  // no connection is named, or one has an end that cannot be placed
  node,     // its node is an end, on a port that is not named
  port,
};

// A job's failure: its signs, its time, and the records of the nodes that took part.
class Incident {
 public:
  explicit Incident(const Inquiry& of);

  // Those that the job did not live through, in order.
  Signs signs_of(std::initializer_list<Symptom> symptoms) const;
  Signs signs_where(bool (*test)(Symptom)) const;
  Involvement involvement(const Place& place) const;

  const NodeRecord* record(const std::string& node) const;
  // The ports that the place may mean, of those that the job used.
  std::vector<const PortRecord*> ports(const Place& place) const;
  // Null unless there is just one.
  const PortRecord* port(const Place& place) const;
  // A finding of the node's state at that place, by its check's id or its alarm's name.
  const Finding* finding(const Place& place, std::initializer_list<std::string_view> names) const;
  // How far a node's settings, as they were read, can speak for the job: `shown`, or `likely` if they were
  // read long after it or the node is only presumed to be the job's.
  Certainty trust_in_settings(const std::string& node) const;
  Evidence from_state(const std::string& node, std::string text) const;
  Evidence from_state(const std::string& node, const Finding& finding) const;

  // The job that the user named, if any, held the device then, or may have.
  bool held_by_job(const history::Event& event) const;
  // The events of that kind in a node's history that are near enough to the failure to bear on it.
  std::vector<const history::Event*> recorded(const NodeRecord& node, std::string_view kind) const;

  const Inquiry& inquiry;
  const JobLog& log;
  std::vector<Sign> signs;
  std::optional<FailureTime> when;
  std::map<std::string, const NodeRecord*> nodes;  // that took part, or may have
  std::set<std::string> named_nodes;               // that the log shows to have taken part
  bool has_failed = false;
  bool has_run = false;  // it had made progress, so its ends could once reach each other

 private:
  void add_log_signs(const std::vector<EventTime>& times);
  void choose_nodes();
  void presume_local_node();
  void add_recorded_signs();
  void add_recorded_sign(const NodeRecord& node, const history::Event& event, Symptom symptom);
  void note_ends();

  std::map<std::string, std::set<std::string>> devices_;  // that each node's library chose
  std::string presumed_node_;
  std::set<Place> ends_;
  bool has_unplaced_end_ = false;
};

Evidence from_history(const std::string& node, const history::Event& event);

}  // namespace verbena::explain
