#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "store/history/sqlite.hpp"

// A period names its jobs by their ids in the table `jobs`, since a pod's name is as long as the rest of the
// row. The list has the lowest id, and then the step to each next one: "16777217 1 3". Each chapter has ids
// of its own, which go with it.
namespace verbena::history {

class JobIds {
 public:
  explicit JobIds(std::int64_t chapter) : first_(first_of(chapter)) {}

  static std::int64_t first_of(std::int64_t chapter) { return chapter * (std::int64_t{1} << 24U); }
  // Stores the names that are new.
  Result<std::string> encode(Database& database, const std::vector<std::string>& names);

 private:
  std::int64_t first_;
  std::map<std::string, std::int64_t> ids_;
};

class JobNames {
 public:
  // Sorted.
  Result<std::vector<std::string>> decode(Database& database, std::string_view list);

 private:
  Result<std::string> name(Database& database, std::int64_t id);

  std::map<std::int64_t, std::string> recent_;
};

}  // namespace verbena::history
