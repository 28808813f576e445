#include "os/address_space.hpp"

#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>

#include "base/units.hpp"

namespace verbena {

void fit_threads_to_address_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return;
  mallopt(M_ARENA_MAX, 1);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 512 * kKiB);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

}  // namespace verbena
