#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace verbena::probe::files {

// Follows a tar archive from header to header, since a pipe does not tell whether its writer died.
class TarWatch {
 public:
  void add(std::string_view bytes);
  // It is empty, or an archive whose end is missing. What cannot be followed is taken to be whole.
  bool is_cut_short() const { return following_ && (has_header_ || block_.empty()); }

 private:
  void take_header();

  std::string block_;
  std::uint64_t content_left_ = 0;
  bool following_ = true;
  bool has_header_ = false;
};

}  // namespace verbena::probe::files
