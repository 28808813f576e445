#include "derive/resources/listing.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"

namespace verbena {
namespace {

DeviceListing list_device(const DeviceResources& device, ResourceKind kind, const OwnerFilter& filter) {
  const Holdings& holdings = *device.holdings;
  std::vector<bool> allowed;
  allowed.reserve(holdings.owners.size());
  for (const Owner& owner : holdings.owners) allowed.push_back(filter.allows(owner));
  const auto cm_ids = cm_ids_by_qp_number(holdings);
  DeviceListing listing{&device};
  for (const ResourceObject& object : holdings.objects[kind]) {
    if (!allowed.at(object.owner)) continue;
    ListedObject& listed = listing.objects.emplace_back(ListedObject{&object});
    if (kind == ResourceKind::cm_id) listed.addresses = object.endpoint.get();
    if (kind != ResourceKind::qp || !object.endpoint || !object.endpoint->qp_number) continue;
    const auto cm_id = cm_ids.find(*object.endpoint->qp_number);
    if (cm_id != cm_ids.end()) listed.addresses = cm_id->second;
  }
  return listing;
}

}  // namespace

std::map<std::uint32_t, const Endpoint*> cm_ids_by_qp_number(const Holdings& holdings) {
  std::map<std::uint32_t, const Endpoint*> endpoints;
  for (const ResourceObject& cm_id : holdings.objects[ResourceKind::cm_id]) {
    if (cm_id.endpoint && cm_id.endpoint->qp_number)
      endpoints[*cm_id.endpoint->qp_number] = cm_id.endpoint.get();
  }
  return endpoints;
}

std::vector<DeviceListing> list_objects(const ResourceSet& resources, ResourceKind kind,
                                        const OwnerFilter& filter) {
  std::vector<DeviceListing> listings;
  for (const DeviceResources& device : resources.devices) {
    if (device.holdings) listings.push_back(list_device(device, kind, filter));
  }
  std::ranges::stable_sort(listings, natural_less, [](const DeviceListing& one) { return one.device->name; });
  return listings;
}

}  // namespace verbena
