#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"

struct sqlite3;
struct sqlite3_stmt;

// The little of SQLite that the history needs. Cause::malformed always means a damaged file.
namespace verbena::history {

class Statement {
 public:
  explicit Statement(sqlite3_stmt* handle);

  // Each binds the next parameter.
  Statement& bind(std::int64_t value);
  Statement& bind(double value);
  Statement& bind(std::string_view text);
  Statement& bind_null();
  template <class T>
  Statement& bind(const std::optional<T>& value) {
    return value ? bind(*value) : bind_null();
  }

  // True while there is a row.
  Result<bool> step();
  // Steps to the end, and makes the statement ready for new parameters.
  Result<> run();

  // Each reads the next column of the row.
  std::optional<std::int64_t> integer();
  std::optional<double> real();
  std::optional<std::string_view> text();

 private:
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
  int parameter_ = 0;
  int column_ = 0;
};

class Database {
 public:
  // The file must exist. One that may not be written is opened for reading.
  static Result<Database> open(const std::string& path);

  Result<> execute(const std::string& sql);
  Result<Statement> prepare(const std::string& sql);
  // The first column of the first row; 0 for NULL.
  Result<std::int64_t> integer(const std::string& sql);

 private:
  explicit Database(sqlite3* handle);

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

}  // namespace verbena::history
