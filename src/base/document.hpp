#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/node.hpp"
#include "base/time.hpp"
#include "base/units.hpp"

namespace verbena {

struct DocumentLimits {
  std::uint64_t bytes = 16 * kMiB;
  std::size_t depth = 32;
  std::size_t values = 1'000'000;
};

// Takes a BOM, UTF-16, any newlines and comments. An error names the line and the cause.
Result<Document> parse_json(std::string_view bytes, const DocumentLimits& limits = {});

// Converts a value as people write it: a number may stand for a string, and "25" or "Yes" for 25 or true.
Result<> convert(const Node& node, std::string& out);
Result<> convert(const Node& node, bool& out);
Result<> convert(const Node& node, double& out);
Result<> convert(const Node& node, int& out);
Result<> convert(const Node& node, unsigned& out);
Result<> convert(const Node& node, std::int64_t& out);
Result<> convert(const Node& node, std::uint64_t& out);
Result<> convert(const Node& node, Duration& out);                  // "5s"
Result<> convert(const Node& node, std::vector<std::string>& out);  // a list, or one string

// Reads an object that a user wrote. Keys match in any letter case, with - for _. The first error is kept, so
// that a reader is a plain list of fields followed by `return fields.finish()`.
class Fields {
 public:
  explicit Fields(const Node& object);

  // The member, or null when it is absent or null.
  const Node* take(std::string_view name);
  // Leaves `out` as it is, and returns false, when the member is absent.
  template <class T>
  bool read(std::string_view name, T& out) {
    const Node* node = take(name);
    return node != nullptr && check(convert(*node, out));
  }
  template <class T>
  bool read(std::string_view name, std::optional<T>& out) {
    T value{};
    if (!read(name, value)) return false;
    out = std::move(value);
    return true;
  }
  template <class T>
  void require(std::string_view name, T& out) {
    if (!read(name, out)) missing(name);
  }
  bool read_size(std::string_view name, std::uint64_t& bytes);  // 8, "64KiB"
  // The items of a list; none when the member is absent.
  const NodeItems& list(std::string_view name);

  void missing(std::string_view name);
  // Keeps the error of a nested reader.
  bool check(const Result<>& result);
  // A misspelt or repeated key if there is one, else the first error.
  Result<> finish() const;

 private:
  const Node& object_;
  std::vector<std::string> known_;
  Result<> status_;
};

}  // namespace verbena
