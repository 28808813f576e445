#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/snapshot.hpp"
#include "os/root.hpp"

namespace verbena {

// STATE/boots/BOOT_ID, with kallsyms, btf/ and snapshot.json. Each boot has its own, since the agent starts
// again after a crash before anyone has looked. Every call may block on the disk.
class BootFolder {
 public:
  // Makes the folder, and removes all but the `boots` newest.
  static Result<BootFolder> open(const Root& root, const std::string& state_folder, unsigned boots);

  Result<> save(const Snapshot& snapshot) const;
  // Each copies only when the modules that a dump's reader needs have changed since it last did.
  Result<> refresh_kallsyms();
  Result<> refresh_btf();

 private:
  BootFolder(Root root, std::string path) : root_(std::move(root)), path_(std::move(path)) {}
  std::string module_state() const;

  Root root_;
  std::string path_;
  std::optional<std::string> kallsyms_state_;
  std::optional<std::string> btf_state_;
};

}  // namespace verbena
