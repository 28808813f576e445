#include "transfer/protocol/request_table.hpp"

#include <algorithm>

#include "transfer/protocol/records.hpp"

namespace verbena::transfer {

Request RequestTable::open() { return results_.try_emplace(Request{++next_}).first->first; }

void RequestTable::finish(Request request, Result<std::size_t> result) {
  const auto found = results_.find(request);
  if (found != results_.end() && !found->second) found->second = std::move(result);
}

bool RequestTable::pending(Request request) const {
  const auto found = results_.find(request);
  return found != results_.end() && !found->second;
}

Result<std::size_t> RequestTable::take(Request request) {
  auto node = results_.extract(request);
  if (!node) return Error{Code::invalid_argument, "no such request: it was waited for already"};
  return std::move(node.mapped().value());
}

bool RequestTable::note(Downgrade downgrade) {
  const auto same = [&downgrade](const Downgrade& other) {
    return other.side == downgrade.side && other.step == downgrade.step && other.reason == downgrade.reason;
  };
  if (std::any_of(downgrades_.begin(), downgrades_.end(), same)) return false;
  downgrade.message.resize(std::min(downgrade.message.size(), kMaxTextBytes));
  downgrades_.push_back(std::move(downgrade));
  return true;
}

}  // namespace verbena::transfer
