#pragma once

#include <cstddef>

#include "base/node.hpp"

namespace verbena {

// What the allocator and a shared pointer add to an object, about.
inline constexpr std::size_t kAllocationBytes = 32;

// A few bytes of JSON can stand for a large structure: "{}" is a whole device. While a budget lives, what its
// thread decodes, together with the document, takes at most 16 times the JSON's size and 16 MiB.
class DecodeBudget {
 public:
  explicit DecodeBudget(const Node& document);
  ~DecodeBudget();
  DecodeBudget(const DecodeBudget&) = delete;
  DecodeBudget& operator=(const DecodeBudget&) = delete;

  // To be called before `bytes` are allocated for `node`.
  static Result<> spend(const Node& node, std::size_t bytes);

 private:
  const Node* unmeasured_;  // the document, until the first 16 MiB are spent
  std::size_t left_;
  DecodeBudget* outer_;
};

}  // namespace verbena
