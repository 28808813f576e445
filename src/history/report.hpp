#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "history/merge.hpp"
#include "history/query.hpp"
#include "model/job.hpp"

namespace verbena::history {

// How peers know one port.
struct PortAddresses {
  std::string device;
  unsigned port = 1;
  std::vector<std::string> addresses;  // IP addresses, and GIDs written as such
  std::optional<unsigned> lid;
};

struct Report {
  Query query;
  std::string host;  // empty when the history was read from a file
  std::vector<Event> timeline;
  std::vector<Period> ports;    // each port's whole range as one period
  std::vector<Period> periods;  // if the query has a step
  std::vector<Problem> problems;
  std::vector<std::string> off_fabric_ports;  // as of now; only the agent knows them
  std::vector<PortAddresses> addresses;       // likewise
  PodsByJob pods;                             // of the jobs above, where their names are known
  std::vector<std::string> wanted_jobs;       // the full names of those that the query's job means
};

// Gives an agent's answer what its query could not carry: the filter of devices, the step, and the full names
// of the jobs that were meant.
void narrow(Report& answer, const Query& query);

// Folds records, oldest first, into a report. Its memory does not grow with the length of the range.
class ReportBuilder {
 public:
  explicit ReportBuilder(Query query) : query_(std::move(query)) {}

  void add(Event event);
  void add(Period period);
  Report finish();

 private:
  // Periods in which one counter rose, with no long calm between them.
  struct CounterRun {
    Event event;
    WallTime start;
    WallTime end;
    std::uint64_t increase = 0;
  };
  struct PortFold {
    PeriodMerger whole;
    PeriodMerger step;
    PerFigure<std::optional<Event>> peaks;
    std::map<std::string, CounterRun> runs;  // by counter
  };

  bool has_wanted_job(const Jobs& jobs) const;
  // Leaves each job one name, and notes the others.
  void shorten_job_names(Jobs& jobs);
  void add_to_step(PeriodMerger& step, const Period& period);
  void add_to_runs(PortFold& fold, const Period& period);
  void keep(CounterRun run);
  void keep(Event event);
  void keep(Period period);

  Query query_;
  std::deque<Event> events_;
  std::deque<Event> minor_events_;  // of jobs and counters: apart, so that they push no alarm out
  std::deque<Period> periods_;
  std::map<std::pair<std::string, unsigned>, PortFold> ports_;
  std::size_t dropped_events_ = 0;
  std::size_t dropped_periods_ = 0;
  std::map<std::string, bool> owners_seen_;  // by device
  PodsByJob pods_;
  std::set<std::string> wanted_jobs_;
};

}  // namespace verbena::history
