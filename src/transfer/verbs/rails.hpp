#pragma once

#include <infiniband/verbs.h>

#include "transfer/verbs/limits.hpp"

namespace verbena::transfer {

// Which rails will do. An empty member allows any.
struct RailFilter {
  std::string device;  // a shell pattern
  unsigned port = 0;
  std::string address;

  bool allows(const Rail& rail) const;
};

// At least one, or why there is none.
Attempt<std::vector<Rail>> find_rails(const RailFilter& filter);
// Sets the rail's GID index and type.
void describe_gid(Rail& rail, const ibv_gid_entry& entry);

inline unsigned mtu_in_bytes(ibv_mtu mtu) { return mtu == 0 ? 0 : 128U << mtu; }

}  // namespace verbena::transfer
