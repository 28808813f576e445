#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "base/error.hpp"
#include "os/fd.hpp"

namespace verbena::probe {

// A running `tar` that packs one folder. It is killed if it still runs when this goes.
class FolderArchive {
 public:
  static Result<std::unique_ptr<FolderArchive>> start(const std::string& folder);
  FolderArchive(const FolderArchive&) = delete;
  FolderArchive& operator=(const FolderArchive&) = delete;
  ~FolderArchive();

  const std::string& name() const { return name_; }  // "run42.tar"
  Fd take_output() { return std::move(output_); }
  // After the end of the output: whether that was all of the folder.
  Result<> finish();

 private:
  FolderArchive() = default;

  std::string name_;
  Fd output_;
  pid_t tar_ = 0;
};

}  // namespace verbena::probe
