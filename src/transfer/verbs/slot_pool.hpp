#pragma once

#include <cstdlib>

#include "os/verbs.hpp"
#include "transfer/protocol/records.hpp"
#include "transfer/verbs/limits.hpp"

namespace verbena::transfer {

// The buffers that frames are sent from and received into, registered once at set-up.
class SlotPool {
 public:
  // What leaves room for fragments under the memlock limit.
  struct Plan {
    std::size_t rails;                 // that may have a pool
    std::vector<Geometry> geometries;  // to try for each, from the largest down to the least that works
  };
  static Plan plan_for(std::size_t rails);
  static Attempt<std::unique_ptr<SlotPool>> make(ibv_pd* pd, const Geometry& geometry);
  SlotPool(const SlotPool&) = delete;
  SlotPool& operator=(const SlotPool&) = delete;
  ~SlotPool();

  const Geometry& geometry() const { return geometry_; }
  std::uint32_t key() const { return region_->lkey; }
  // The slot of the frame with that number.
  std::byte* receive_slot(std::uint64_t number) const { return slot(number % geometry_.receive_slots); }
  std::byte* send_slot(std::uint64_t number) const {
    return slot(geometry_.receive_slots + number % geometry_.send_slots);
  }

 private:
  explicit SlotPool(const Geometry& geometry);
  std::byte* slot(std::uint64_t index) const { return memory_.get() + index * geometry_.slot_bytes; }

  Geometry geometry_;
  std::unique_ptr<std::byte, verbs::Destroyer<::free>> memory_;
  verbs::Mr region_;
};

}  // namespace verbena::transfer
