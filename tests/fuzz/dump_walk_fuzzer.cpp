// Damages a small kernel's memory, its BTF included, and walks it.
#include <cstddef>
#include <cstdint>

#include "derive/resources/accounting.hpp"
#include "unit/vmcore/fake_kernel.hpp"
#include "vmcore/kernel.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace verbena::vmcore;
  static const fake::FakeKernel whole(130);
  fake::Image image = whole.image;
  fake::damage(image, {reinterpret_cast<const char*>(data), std::min<std::size_t>(size, 256)});
  if (const auto snapshot = fake::snapshot_of(image)) verbena::account(*snapshot);
  return 0;
}
