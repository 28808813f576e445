#pragma once

#include <functional>
#include <string>

#include "model/history.hpp"
#include "store/history/sqlite.hpp"

namespace verbena::history {

// Reads a history while the agent may be writing it. Errors start with the path; Cause::gone means that there
// is no file, and Cause::malformed that it is damaged.
class Reader {
 public:
  static Result<Reader> open(const std::string& path);

  // Each visits records in order of time. After an error, those before the damage have been visited.
  Result<> events(WallTime since, WallTime until, const std::function<void(Event)>& visit);
  // The periods that overlap the range.
  Result<> periods(WallTime since, WallTime until, const std::function<void(Period)>& visit);

 private:
  Reader(std::string path, Database database, int format)
      : path_(std::move(path)), database_(std::move(database)), format_(format) {}
  Result<> named(const Result<>& result) const;

  std::string path_;
  Database database_;
  int format_;  // 0 until the agent has made the tables
};

}  // namespace verbena::history
