#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "derive/resources/accounting.hpp"

namespace verbena {

// It points into the ResourceSet.
struct ListedObject {
  const ResourceObject* object = nullptr;
  // A CM_ID's own endpoint, or that of the CM_ID which connected a QP: a QP has no addresses itself.
  const Endpoint* addresses = nullptr;
};

struct DeviceListing {
  const DeviceResources* device = nullptr;  // it has holdings
  std::vector<ListedObject> objects;
};

// The endpoints of the CM_IDs that have connected a QP.
std::map<std::uint32_t, const Endpoint*> cm_ids_by_qp_number(const Holdings& holdings);

// The objects of one kind whose owners pass the filter, for each device in natural order.
std::vector<DeviceListing> list_objects(const ResourceSet& resources, ResourceKind kind,
                                        const OwnerFilter& filter);

}  // namespace verbena
