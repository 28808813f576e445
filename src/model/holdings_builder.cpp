#include "model/holdings_builder.hpp"

#include <algorithm>
#include <vector>

namespace verbena {
namespace {

void drop_repeats(std::vector<ResourceObject>& objects) {
  if (!std::ranges::is_sorted(objects, {}, &ResourceObject::id)) {
    std::ranges::stable_sort(objects, {}, &ResourceObject::id);
  }
  const auto repeats = std::ranges::unique(objects, {}, &ResourceObject::id);
  objects.erase(repeats.begin(), repeats.end());
}

std::optional<std::uint32_t> context_of(const Holdings& holdings, ResourceKind kind,
                                        const ResourceObject& object) {
  if (kind == ResourceKind::ctx) return object.id;
  if (kind == ResourceKind::pd || kind == ResourceKind::cq || !object.parent) return object.parent;
  const auto& pds = holdings.objects[ResourceKind::pd];
  const auto pd = std::ranges::lower_bound(pds, *object.parent, {}, &ResourceObject::id);
  return pd != pds.end() && pd->id == *object.parent ? pd->parent : std::nullopt;
}

// Visits each object of one kind of owner that belongs to a context, the contexts themselves first.
template <class Visit>
void visit_in_contexts(Holdings& holdings, OwnerKind owner_kind, const Visit& visit) {
  for (const ResourceKind kind : {ResourceKind::ctx, ResourceKind::pd, ResourceKind::cq, ResourceKind::qp,
                                  ResourceKind::mr, ResourceKind::srq}) {
    for (ResourceObject& object : holdings.objects[kind]) {
      if (holdings.owners[object.owner].kind != owner_kind) continue;
      if (const auto context = context_of(holdings, kind, object)) visit(*context, object);
    }
  }
}

void adopt_orphans(Holdings& holdings) {
  if (std::ranges::count(holdings.owners, OwnerKind::other_namespace, &Owner::kind) == 0) return;
  std::map<std::uint32_t, std::uint32_t> holders;
  visit_in_contexts(holdings, OwnerKind::process, [&](std::uint32_t context, const ResourceObject& object) {
    holders.try_emplace(context, object.owner);
  });
  visit_in_contexts(holdings, OwnerKind::other_namespace, [&](std::uint32_t context, ResourceObject& object) {
    if (const auto holder = holders.find(context); holder != holders.end()) object.owner = holder->second;
  });
}

}  // namespace

std::uint32_t HoldingsBuilder::owner_index(const Owner& owner) {
  const auto [entry, is_new] = indexes_.try_emplace(owner.key(), holdings_.owners.size());
  if (is_new) holdings_.owners.push_back(owner);
  return entry->second;
}

void HoldingsBuilder::mark_incomplete(ResourceKind kind, const Error& reason) {
  if (!holdings_.incomplete[kind]) holdings_.incomplete[kind] = reason;
}

Holdings HoldingsBuilder::build() const {
  Holdings holdings = holdings_;
  for (auto& objects : holdings.objects.values) drop_repeats(objects);
  adopt_orphans(holdings);
  return holdings;
}

}  // namespace verbena
