#include "store/decode_budget.hpp"

#include "base/units.hpp"

namespace verbena {
namespace {

constexpr std::size_t kMemoryPerJsonByte = 16;
constexpr std::size_t kFreeDecodeBytes = 16 * kMiB;

thread_local DecodeBudget* current_budget = nullptr;

// By the shortest JSON that gives the node, less what the node itself takes.
std::size_t decode_allowance(const Node& node) {
  const std::size_t texts = node.key.view().size() + node.text.view().size();
  const std::size_t marks = node.kind == Node::Kind::null                                         ? 4
                            : node.kind == Node::Kind::number || node.kind == Node::Kind::boolean ? 0
                            : node.items.empty()                                                  ? 2
                                                                                                  : 1;
  const std::size_t json_bytes = texts + marks + (node.key.empty() ? 1 : 4);
  std::size_t bytes = kMemoryPerJsonByte * json_bytes - (sizeof(Node) + texts + 2);
  for (const Node& item : node.items) bytes += decode_allowance(item);
  return bytes;
}

}  // namespace

DecodeBudget::DecodeBudget(const Node& document)
    : unmeasured_(&document), left_(kFreeDecodeBytes), outer_(std::exchange(current_budget, this)) {}

DecodeBudget::~DecodeBudget() { current_budget = outer_; }

Result<> DecodeBudget::spend(const Node& node, std::size_t bytes) {
  DecodeBudget* budget = current_budget;
  if (budget == nullptr) return {};
  if (bytes > budget->left_ && budget->unmeasured_ != nullptr)
    budget->left_ += decode_allowance(*std::exchange(budget->unmeasured_, nullptr));
  if (bytes > budget->left_) return node.reject("more entries than a file of this size can describe");
  budget->left_ -= bytes;
  return {};
}

}  // namespace verbena
