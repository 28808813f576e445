#pragma once

#include <string>

#include "vmcore/object.hpp"
#include "vmcore/symbols.hpp"

namespace verbena::vmcore {

inline constexpr const char* kKernelProper = "vmlinux";

// What a dump tells of the build of its kernel, or of one module. What it does not tell is empty.
struct Build {
  std::string name;     // of the module, or kKernelProper
  std::string release;  // of the kernel, as `uname -r` prints it
  std::string uname;    // all that `uname -a` prints, with NULs between
  std::string build_id;
  std::string version;
  std::string srcversion;
  bool out_of_tree = false;

  // "ib_core (version 24.10, build id 0a1b) of Linux 5.14.0"
  std::string description() const;
  // The package or file that has its debug data.
  std::string debug_package() const;
};

// It needs no types.
Build read_kernel_build(Memory& memory, const Symbols& symbols, const VmcoreInfo& info);
// `module` is a struct module.
Build read_module_build(const Build& kernel, const std::string& name, const Object& module);

}  // namespace verbena::vmcore
