#pragma once

#include "transfer/protocol/records.hpp"
#include "transfer/verbs/limits.hpp"

namespace verbena::transfer {

// Which rails will do. An empty member allows any.
struct RailFilter {
  std::string device;  // a shell pattern
  unsigned port = 0;
  std::string address;

  // `name` may end with a port, as in "mlx5_0/1".
  static RailFilter of(const std::string& name, unsigned port, const std::string& address);
  bool allows(const Rail& rail) const;
};

struct FoundEnds {
  std::vector<RailEnd> ends;            // at least one, in the natural order of their names
  std::optional<verbena::Error> limit;  // that kept a device from being opened
};

// Every device is closed again, but for those that librdmacm opens to find iWARP's addresses.
Attempt<FoundEnds> find_ends(const RailFilter& filter);
// One for each address of a port, or for a port that has none.
std::vector<Rail> rails_of(const std::vector<RailEnd>& ends);
// "mlx5_0/1"
std::string name_of(const Rail& rail);
// Its IP address, else its LID, else its GID.
std::string whereabouts_of(const Rail& rail);

}  // namespace verbena::transfer
