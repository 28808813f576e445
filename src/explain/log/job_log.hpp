#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "explain/explanation.hpp"
#include "explain/log/line_time.hpp"
#include "explain/log/symptom.hpp"

// What is left of a job's logs once they are read. Its size does not grow with theirs.
namespace verbena::explain {

// Who printed a line, as far as the line says.
struct Speaker {
  std::string host;
  std::string address;           // Ray gives this in place of a name
  std::optional<unsigned> task;  // the launcher's number for it
  std::optional<unsigned> rank;
  std::optional<unsigned> pid;
};

// One end of a connection, as a line names it.
struct End {
  std::string host;  // or its address
  std::string gid;   // written as an IP address
  std::optional<unsigned> gid_index;
  std::optional<unsigned> lid;
  std::string device;
  std::optional<unsigned> port;
};

// The lines of one file that say the same of the same ends, by the first of them.
struct LogEvent {
  Symptom symptom = Symptom::harmless;
  std::size_t file = 0;
  std::uint64_t line = 0;
  std::uint64_t count = 1;
  std::optional<LineTime> time;
  Speaker speaker;
  End local;
  End peer;
  int error = 0;  // an errno, where the line gives one
  std::optional<std::uint64_t> memlock_bytes;
  bool is_outlived = false;  // the job printed progress after the last of them
  std::string text;
};

struct LogFile {
  std::string name;
  std::string host;                 // where it is known to have been written
  std::optional<WallTime> written;  // last
  std::optional<WallTime> created;
  Duration utc_offset{};  // of the reader's zone, for times that name none

  std::string only_host;  // that its lines name, if they name just one
  bool has_many_hosts = false;
  std::string own_gid;  // of any port of a host that the lines do not name
  End local;            // perftest prints its ends once, apart from its errors
  End peer;
};

struct JobLog {
  std::vector<LogFile> files;
  std::vector<LogEvent> events;                      // in the order of reading
  std::array<std::uint64_t, kSymptomCount> lines{};  // of each symptom, whether or not they were kept

  std::set<std::string> hosts;
  // In these three, a key that two hosts claim has an empty host.
  std::map<std::string, Place> addresses;
  std::map<unsigned, std::string> ranks;
  std::map<unsigned, std::string> tasks;
  std::map<std::pair<std::string, std::string>, std::string> settings;  // by host and name
  std::map<std::string, std::set<std::string>> devices;                 // that each host's library chose
  std::optional<unsigned> node_count;                                   // of the largest communicator
  bool on_infiniband = false;
  bool on_roce = false;
  bool made_progress = false;  // before its first failure

  std::uint64_t lines_of(Symptom symptom) const { return lines.at(static_cast<std::size_t>(symptom)); }

  // For LogReader: each event's place by what it says, and how many of each symptom were looked at and kept.
  std::unordered_map<std::string, std::size_t> places;
  std::array<std::uint32_t, kSymptomCount> parsed{};
  std::array<std::uint32_t, kSymptomCount> kept{};
};

}  // namespace verbena::explain
