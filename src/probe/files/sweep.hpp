#pragma once

#include <stop_token>

#include "probe/files/disk.hpp"

// The names of parts, and the removal of those that nobody came back for. A part lies in the folder of its
// file. Each folder that may hold one has a note with its path in the server's folder, so that no tree is
// searched.
namespace verbena::probe::files {

// The same for each try, so that the next one finds it. A lasting part is kept for days, another for minutes.
std::string part_name_for(std::string_view name, Medium medium, bool lasting);
std::string random_part_name();

Result<> write_note(int top, const std::string& path);
// If the folder at `path` has a note, removes its abandoned parts, and the note once none is left.
void retire_note(int top, const std::string& path, int folder);

// Removes abandoned parts, now and every ten minutes, until it is told to stop.
void sweep_parts(const std::stop_token& stop, int top);

}  // namespace verbena::probe::files
