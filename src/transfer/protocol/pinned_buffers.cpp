#include "transfer/protocol/pinned_buffers.hpp"

#include <cerrno>

namespace verbena::transfer {
namespace {

std::uintptr_t address_of(Bytes bytes) { return reinterpret_cast<std::uintptr_t>(bytes.data()); }

}  // namespace

bool overlaps(Bytes a, Bytes b) {
  return address_of(a) < address_of(b) + b.size() && address_of(b) < address_of(a) + a.size();
}

// Memlock is charged for each rail again. Rails that had the whole buffer would leave none of it for the
// fragments of the others, so under that limit it is all or none.
Result<> PinnedBuffers::add(Bytes memory, Access access) {
  const std::size_t before = entries_.size();
  Result<> refusal;
  for (Way rail = 0; rail < rails_.size(); ++rail) {
    Region region;
    const int error = rails_.fabric(rail).register_memory(memory, access, region);
    if (error == 0) {
      entries_.push_back({rail, memory, access, region});
      continue;
    }
    refusal = Error{Code::no_rdma, rails_.fabric(rail).explain(error).message};
    if (error != ENOMEM) continue;
    keep_first(before);
    break;
  }
  return entries_.size() > before ? Result<>() : refusal;
}

void PinnedBuffers::remove(Bytes memory) {
  std::erase_if(entries_, [&](const Entry& entry) {
    if (!overlaps(entry.memory, memory)) return false;
    rails_.fabric(entry.rail).deregister(entry.region);
    return true;
  });
}

void PinnedBuffers::keep_first(std::size_t count) {
  for (; entries_.size() > count; entries_.pop_back()) {
    rails_.fabric(entries_.back().rail).deregister(entries_.back().region);
  }
}

std::optional<Region> PinnedBuffers::find(Way rail, Bytes range, Access access) const {
  for (const Entry& entry : entries_) {
    if (entry.rail == rail && access <= entry.access && address_of(range) >= address_of(entry.memory) &&
        address_of(range) + range.size() <= address_of(entry.memory) + entry.memory.size()) {
      return Region{nullptr, entry.region.local_key, entry.region.remote_key};
    }
  }
  return std::nullopt;
}

}  // namespace verbena::transfer
