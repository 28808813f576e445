#pragma once

#include <string_view>

#include "explain/log/job_log.hpp"

// Learns a job's hosts, ranks, addresses and settings from what its libraries print.
namespace verbena::explain {

// What any line shows of who printed it.
void learn_speaker(JobLog& log, LogFile& file, const Speaker& speaker);
void learn_address(JobLog& log, const std::string& address, const Place& place);
// From a line for which is_fact holds.
void learn_fact(JobLog& log, LogFile& file, Symptom symptom, const Speaker& speaker,
                std::string_view message);

}  // namespace verbena::explain
