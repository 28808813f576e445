#include "vmcore/kept_pages.hpp"

namespace verbena::vmcore {

std::optional<KeptPages> KeptPages::of(kdump_ctx_t* context) {
  KeptPages pages;
  const char* format = nullptr;
  kdump_attr_t frames{};
  addrxlat_ctx_t* translator = nullptr;
  addrxlat_sys_t* address_spaces = nullptr;
  if (kdump_get_string_attr(context, KDUMP_ATTR_FILE_FORMAT, &format) != KDUMP_OK ||
      std::string_view(format) != "diskdump" ||
      kdump_get_number_attr(context, KDUMP_ATTR_PAGE_SHIFT, &pages.page_shift_) != KDUMP_OK ||
      kdump_get_attr(context, KDUMP_ATTR_FILE_PAGEMAP, &frames) != KDUMP_OK || frames.type != KDUMP_BITMAP ||
      kdump_get_addrxlat(context, &translator, &address_spaces) != KDUMP_OK) {
    return std::nullopt;
  }
  pages.frames_ = frames.val.bitmap;
  pages.translator_.reset(translator, addrxlat_ctx_decref);
  pages.address_spaces_.reset(address_spaces, addrxlat_sys_decref);
  // A page table that was left out then reads as an empty one, and is no failed read either.
  kdump_set_number_attr(context, KDUMP_ATTR_ZERO_EXCLUDED, 1);
  return pages;
}

bool KeptPages::contains(Address address) const {
  addrxlat_fulladdr_t place{address, ADDRXLAT_KVADDR};
  if (addrxlat_fulladdr_conv(&place, ADDRXLAT_MACHPHYSADDR, translator_.get(), address_spaces_.get()) !=
      ADDRXLAT_OK) {
    return false;
  }
  const kdump_addr_t frame = place.addr >> page_shift_;
  kdump_addr_t next_kept = frame;
  return kdump_bmp_find_set(frames_, &next_kept) == KDUMP_OK && next_kept == frame;
}

}  // namespace verbena::vmcore
