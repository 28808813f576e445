#pragma once

#include <cstdint>

#include "store/history/chapters.hpp"

namespace verbena::history {

// Brings a history within its size by giving up detail before time. The chapters before `open` are thinned,
// the older ones further: their periods are joined by sixes, then they lose the events of jobs, and then
// their periods are joined by tens. Only after all that do the oldest rows go.
Result<> fit_size(Database& database, const Chapter& open, std::uint64_t max_bytes);

}  // namespace verbena::history
