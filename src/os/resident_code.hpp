#pragma once

namespace verbena {

// Unmaps the pages of code and constants that the process has touched so far. Those that it touches again
// come back from the page cache. So a daemon stops holding what only its start needed, which the kernel can
// then reclaim first. This concerns the whole process, so it is not for the libraries.
void release_resident_code();

}  // namespace verbena
