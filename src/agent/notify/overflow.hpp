#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "store/alarm_file.hpp"

namespace verbena {

// The sequence numbers, in order, of the events that must go from a queue of more than `most`.
//
// The alarm with the most events gives up its reminders and then its oldest, so that a noisy one costs the
// others nothing and each ends on its present state. The last word of an alarm that fires always stays. That
// of a resolved one goes only when there are more than `most` such: first those up to `furthest_taken`, which
// some receiver has had, and among them the alarms that began last, of which the others are least likely to
// know.
std::vector<std::uint64_t> overflow_of(const std::vector<QueuedEvent>& queue, std::size_t most,
                                       std::uint64_t furthest_taken);

}  // namespace verbena
