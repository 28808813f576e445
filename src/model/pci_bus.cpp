#include "model/pci_bus.hpp"

#include "base/enum_names.hpp"

namespace verbena {

std::string_view to_string(BusKind kind) {
  return EnumNames<BusKind, 4>{{"ethernet", "infiniband", "gpu", "data_direct"}}.name(kind);
}

}  // namespace verbena
