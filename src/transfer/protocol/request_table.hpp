#pragma once

#include <unordered_map>

#include "verbena/transfer.hpp"

namespace verbena::transfer {

// A connection's results until their owners take them, and its statistics.
class RequestTable {
 public:
  Request open();
  void finish(Request request, Result<std::size_t> result);
  bool pending(Request request) const;
  // For a request that is not pending.
  Result<std::size_t> take(Request request);

  // False if one with the same side, step and reason is there already.
  bool note(Downgrade downgrade);
  const std::vector<Downgrade>& downgrades() const { return downgrades_; }

 private:
  std::uint64_t next_ = 0;
  std::unordered_map<Request, std::optional<Result<std::size_t>>> results_;
  std::vector<Downgrade> downgrades_;
};

}  // namespace verbena::transfer
