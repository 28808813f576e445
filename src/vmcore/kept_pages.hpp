#pragma once

#include <libkdumpfile/kdumpfile.h>

#include <memory>
#include <optional>

#include "vmcore/memory.hpp"

namespace verbena::vmcore {

// Tells which pages makedumpfile has kept, without reading them. In libkdumpfile up to 0.5.4, reads that fail
// corrupt the cache once it is full, so a page that was left out must not be asked for.
class KeptPages {
 public:
  // None for a dump of another format. It must not outlive `context`.
  static std::optional<KeptPages> of(kdump_ctx_t* context);

  bool contains(Address address) const;

 private:
  KeptPages() = default;

  std::shared_ptr<addrxlat_ctx_t> translator_;
  std::shared_ptr<addrxlat_sys_t> address_spaces_;
  kdump_bmp_t* frames_ = nullptr;
  kdump_num_t page_shift_ = 0;
};

}  // namespace verbena::vmcore
