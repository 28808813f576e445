#include <bit>

#include "vmcore/object.hpp"

namespace verbena::vmcore {
namespace {

// The low two bits of an entry: 00 a pointer, 10 the xarray's own, x1 an integer. Its own entries are nodes,
// or small numbers that mark a slot as reserved or in flux.
constexpr Address kTagBits = 3;
constexpr Address kInternalTag = 2;
constexpr Address kLargestMarker = 4096;
constexpr std::size_t kMarks = 3;

// A node must name its parent and its place there, and lie one level lower. So no cycle is followed, and no
// node is entered twice.
class XarrayWalk {
 public:
  struct Place {
    Address parent = 0;
    std::uint64_t slot = 0;
    std::uint64_t shift = 0;  // the parent's
    std::uint64_t index = 0;
    bool has_mark_1 = false;
  };

  XarrayWalk(const Object& xarray, const std::function<bool(const XarrayEntry&)>& visit)
      : xarray_(xarray), visit_(visit) {}

  void enter(Address entry, const Place& place) {
    const bool is_internal = (entry & kTagBits) == kInternalTag;
    if (entry == 0 || stopped_ || (is_internal && entry <= kLargestMarker)) return;
    if (is_internal) {
      keep(enter_node(entry - kInternalTag, place));
    } else if ((entry & kTagBits) != 0 || place.shift != 0) {
      keep(damaged("the xarray node", place.parent));
    } else {
      stopped_ = !visit_({place.index, entry, place.has_mark_1});
    }
  }

  const Result<>& outcome() const { return outcome_; }

 private:
  void keep(const Result<>& result) {
    if (outcome_) outcome_ = result;
  }

  bool fits(const Object& node, std::uint64_t shift, const Place& place) const {
    const std::uint32_t slots = node["slots"].length();
    const auto step = static_cast<unsigned>(std::countr_zero(slots));
    if (slots < 2 || shift >= 64 || shift % step != 0) return false;
    if (node["parent"].number() != place.parent || node["array"].number() != xarray_.address()) return false;
    return place.parent == 0 || (shift + step == place.shift && node["offset"].number() == place.slot);
  }

  Result<> enter_node(Address address, const Place& place) {
    const Object node = xarray_.at("xa_node", address);
    VERBENA_ASSIGN(const std::uint64_t shift, node["shift"].number());
    VERBENA_ASSIGN(const std::string slots, node["slots"].bytes());
    VERBENA_ASSIGN(const std::string marks, node["marks"].bytes());
    if (!fits(node, shift, place) || marks.size() < kMarks * 8) return damaged("the xarray node", address);
    const std::uint64_t marked = native_number(std::string_view(marks).substr(marks.size() / kMarks, 8));
    std::uint64_t used = 0;
    for (std::uint64_t slot = 0; slot < slots.size() / 8; ++slot) {
      const Address entry = native_number(std::string_view(slots).substr(slot * 8, 8));
      used += entry != 0 ? 1 : 0;
      enter(entry,
            {address, slot, shift, place.index + (slot << shift), ((marked >> (slot % 64)) & 1U) != 0});
    }
    if (node["count"].number() != used) return damaged("the xarray node", address);
    return {};
  }

  const Object& xarray_;
  const std::function<bool(const XarrayEntry&)>& visit_;
  Result<> outcome_;
  bool stopped_ = false;
};

}  // namespace

Result<> walk_xarray(const Object& xarray, const std::function<bool(const XarrayEntry&)>& visit) {
  VERBENA_ASSIGN(const Address head, xarray["xa_head"].number());
  XarrayWalk walk(xarray, visit);
  walk.enter(head, {});
  return walk.outcome();
}

}  // namespace verbena::vmcore
