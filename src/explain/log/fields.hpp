#pragma once

#include <optional>
#include <string_view>

#include "explain/log/job_log.hpp"

// What the words of a message say beyond its pattern.
namespace verbena::explain {

// Settles a completion by its status, an asynchronous event by its name, and an exit by its signal.
Symptom settle_symptom(Symptom symptom, std::string_view line);

// What a Python exception is, given a message that starts with one's name; none for any other message.
std::optional<Symptom> exception_symptom(std::string_view message);

// Fills in the ends, the errno and the limit that the message gives, and the host if it names one.
void read_fields(LogEvent& event, std::string_view message);

// A line that a job prints as it works: a step, a loss, a rate.
bool is_progress(std::string_view line);

}  // namespace verbena::explain
