#include "transfer/verbs/slot_pool.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>

namespace verbena::transfer {
namespace {

constexpr std::array<Geometry, 5> kGeometries{{
    {64 << 10, 16, 8},  // 1.5 MiB
    {16 << 10, 8, 4},   // 192 KiB, for a limit of 1 MiB
    {4 << 10, 8, 4},    // 48 KiB
    {4 << 10, 4, 2},    // 24 KiB, for a limit of 64 KiB
    {1 << 10, 4, 2},    // two pages
}};

// The limit is the process's, so each pool leaves room for those of later connections.
std::atomic<std::uint64_t> pooled_bytes{0};

}  // namespace

// Fewer rails are faster than rails whose slots hold less than a packet.
SlotPool::Plan SlotPool::plan_for(std::size_t rails) {
  constexpr std::size_t kLeastShareBytes = std::size_t{48} << 10;
  const std::uint64_t limit = memlock_limit_bytes().value_or(UINT64_MAX);
  const std::uint64_t budget = (limit - std::min(limit, 2 * pooled_bytes.load())) / 8 * 3;
  rails = std::max<std::uint64_t>(std::min<std::uint64_t>(rails, budget / kLeastShareBytes), 1);
  const auto* first = kGeometries.begin();
  while (first->pool_bytes() > budget / rails && first + 1 != kGeometries.end()) ++first;
  return {rails, {first, kGeometries.end()}};
}

SlotPool::SlotPool(const Geometry& geometry) : geometry_(geometry) { pooled_bytes += geometry_.pool_bytes(); }

SlotPool::~SlotPool() { pooled_bytes -= geometry_.pool_bytes(); }

Attempt<std::unique_ptr<SlotPool>> SlotPool::make(ibv_pd* pd, const Geometry& geometry) {
  std::unique_ptr<SlotPool> pool(new SlotPool(geometry));
  // Memlock is charged for each page touched, so an unaligned pool would cost one more.
  void* memory = nullptr;
  if (const int error =
          posix_memalign(&memory, static_cast<std::size_t>(getpagesize()), geometry.pool_bytes())) {
    return fail(errno_error(error, "posix_memalign"));
  }
  pool->memory_.reset(static_cast<std::byte*>(memory));
  VERBENA_ASSIGN(pool->region_, verbs::register_memory(pd, {pool->memory_.get(), geometry.pool_bytes()},
                                                       IBV_ACCESS_LOCAL_WRITE));
  return pool;
}

}  // namespace verbena::transfer
