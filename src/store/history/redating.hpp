#pragma once

#include "store/history/chapters.hpp"

namespace verbena::history {

// The wall clock, which had dated all rows since the start of `first`, has jumped by `step`. Either side of
// the jump may be the wrong one. Those rows are moved by the step if the rows before them show that it was
// theirs. True if they were.
Result<bool> redate(Database& database, const Chapter& first, Duration step);

}  // namespace verbena::history
