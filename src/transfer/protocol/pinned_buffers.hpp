#pragma once

#include "transfer/protocol/rail_set.hpp"

namespace verbena::transfer {

bool overlaps(Bytes a, Bytes b);

// The buffers that the user has registered, once for each rail.
class PinnedBuffers {
 public:
  explicit PinnedBuffers(const RailSet& rails) : rails_(rails) {}
  PinnedBuffers(const PinnedBuffers&) = delete;
  PinnedBuffers& operator=(const PinnedBuffers&) = delete;
  ~PinnedBuffers() { clear(); }

  Result<> add(Bytes memory, Access access);
  void remove(Bytes memory);
  void clear() { keep_first(0); }
  std::optional<Region> find(Way rail, Bytes range, Access access) const;

 private:
  struct Entry {
    Way rail;
    Bytes memory;
    Access access;
    Region region;
  };
  void keep_first(std::size_t count);

  const RailSet& rails_;
  std::vector<Entry> entries_;
};

}  // namespace verbena::transfer
