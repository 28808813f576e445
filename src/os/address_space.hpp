#pragma once

namespace verbena {

// Under `ulimit -v`, makes later threads share one heap and take small stacks. By default each reserves 72
// MiB that it hardly uses. This concerns the whole process, so it is not for the libraries.
void fit_threads_to_address_limit();

}  // namespace verbena
