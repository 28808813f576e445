#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/units.hpp"
#include "os/fd.hpp"

namespace verbena {

// The folder that stands for "/". Paths are written as on the host ("/sys/class/net"), and errors name them
// so. Any call may block for ever on a sick device: make it from a lane.
class Root {
 public:
  Root() = default;
  explicit Root(std::string folder);

  // The same, but with that detached mount for /sys.
  Root with_sysfs(Fd sysfs) const;
  bool has_own_sysfs() const { return sysfs_ != nullptr; }

  // Where `path` really is.
  std::string locate(std::string_view path) const;
  bool is_this_host() const { return folder_.empty(); }

  Result<Fd> open(std::string_view path) const;
  Result<std::string> read(std::string_view path, std::uint64_t max_bytes = 4 * kMiB) const;
  // A one-value file, without the white space around it.
  Result<std::string> read_text(std::string_view path) const;
  Result<std::uint64_t> read_uint(std::string_view path, int base = 10) const;
  Result<std::vector<std::string>> list(std::string_view path) const;  // in natural order
  bool exists(std::string_view path) const;
  Result<std::string> link_target(std::string_view path) const;
  // The last part of a link's target: "mlx5_core" for device/driver.
  Result<std::string> link_name(std::string_view path) const;
  // With every link followed, as a path under this root.
  Result<std::string> resolve(std::string_view path) const;

 private:
  std::string folder_;  // with no final slash, so empty for "/"
  std::shared_ptr<const Fd> sysfs_;
};

// `text`, which was read from `path`, as a number; or a malformed error that quotes it.
Result<std::uint64_t> uint_from_file(std::string_view text, std::string_view path, int base = 10);

}  // namespace verbena
