#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "vmcore/build.hpp"
#include "vmcore/object.hpp"
#include "vmcore/symbols.hpp"

namespace verbena::vmcore {

// For a dump that cannot describe itself.
struct SavedFiles {
  std::optional<std::string> kallsyms;    // a copy of /proc/kallsyms
  std::optional<std::string> btf_folder;  // a copy of /sys/kernel/btf
  std::vector<std::string> debug_data;    // files with DWARF, and folders of them
};

// The symbols and types of a dumped kernel and its modules. A saved file that does not match is invalid
// input.
class Kernel {
 public:
  static Result<std::unique_ptr<Kernel>> open(Memory::BlockReader reader, const VmcoreInfo& info,
                                              const SavedFiles& saved = {});

  const VmcoreInfo& info() const { return info_; }
  // For Object::at, with the kernel's own types.
  Object scope() { return {memory_, *types_}; }
  // With a module's types too. One that is not loaded is taken to be built in.
  Result<Object> scope(const std::string& module);

  // The kernfs_node of /sys, only for a kernel whose symbols name no variables.
  const std::optional<Object>& sysfs() const { return sysfs_; }

  // `landmark` is a data symbol that only this module has, by which it is known when it is built in.
  Result<bool> has(const std::string& module, const std::string& landmark) const;
  Result<Address> symbol(const std::string& name) const;
  Result<Address> symbol(const std::string& name, const std::string& module, const std::string& landmark);
  // Only a loaded module's own table has sizes.
  std::optional<std::uint64_t> symbol_size(const std::string& name, const std::string& module);

 private:
  Kernel(Memory::BlockReader reader, VmcoreInfo info, SavedFiles saved);
  Result<> load_symbols();
  Result<Symbols> symbols_of_vmlinux();
  Result<> load_types();
  Result<> find_modules();
  Result<> find_modules_in_sysfs();
  Result<std::string> own_btf();
  Result<std::string> module_btf(Address module);
  Result<Types> choose_btf(const std::string& name, const Result<std::string>& dumped,
                           const Types* base) const;
  Result<Types> or_debug_data(Result<Types> btf, const std::string& name);

  Memory memory_;
  VmcoreInfo info_;
  SavedFiles saved_;
  SavedSymbols symbols_;
  bool has_all_symbols_ = true;  // CONFIG_KALLSYMS_ALL
  std::unique_ptr<Types> types_;
  std::map<std::string, Address> modules_;
  Result<> modules_complete_;
  std::optional<Object> sysfs_;
  std::map<std::string, Result<Types>> module_types_;
};

}  // namespace verbena::vmcore
