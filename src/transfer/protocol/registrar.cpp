#include "transfer/protocol/registrar.hpp"

#include <algorithm>
#include <cerrno>

namespace verbena::transfer {
namespace {

// Below this, a fragment's registrations and round trip cost more than copying it. A user who chose
// small fragments gets down to a sixteenth of them.
constexpr std::size_t kMinFragmentBytes = std::size_t{64} << 10;
// Within a buffer that the user registered, a fragment pins nothing, and fewer of them mean fewer frames.
constexpr std::size_t kPinnedFragmentBytes = std::size_t{8} << 20;
// After this many registrations in a row, a shrunken fragment doubles: the limit may have lifted.
constexpr unsigned kSuccessesToGrow = 32;
constexpr unsigned kSparedAttempts = 256;
constexpr unsigned kMaxRetryDoublings = 6;

// Memlock and the rdma cgroup are shared with others, who may let go. Any other refusal is for good.
bool may_lift(int errno_value) { return errno_value == ENOMEM || errno_value == EAGAIN; }

}  // namespace

void Common::step_down(Downgrade downgrade, Step step) {
  downgrade.step = step;
  if (requests.note(std::move(downgrade))) tell(requests.downgrades().back());
}

void Common::tell(const Downgrade& downgrade) {
  rails.channel(rails.lead().value_or(kStream)).send_control({FrameType::notice}, encode(downgrade));
}

Registrar::Registrar(Common& common, Access access) : common_(common), access_(access) {
  for (Way rail = 0; rail < common.rails.size(); ++rail) {
    const std::uint64_t most = common.rails.fabric(rail).max_region_bytes();
    budgets_.push_back({rail, std::min<std::uint64_t>(common.options.fragment_bytes, most)});
  }
}

Deadline Registrar::retry_time() const {
  Deadline first = kNever;
  for (const Budget& budget : budgets_) first = std::min(first, budget.retry_time);
  return first;
}

void Registrar::expire(Deadline now) {
  for (Budget& budget : budgets_) {
    if (budget.retry_time <= now) budget.retry_time = kNever;
  }
}

Registrar::Grant Registrar::acquire(Way rail, Bytes wanted, Deadline now) {
  Budget& budget = budgets_[rail];
  if (budget.waiting_for_release || budget.retry_time != kNever) return {};
  const Bytes stretch =
      wanted.first(std::min(wanted.size(), std::max(budget.most_bytes, kPinnedFragmentBytes)));
  if (const auto region = common_.pinned.find(rail, stretch, access_)) {
    return {Answer::granted, stretch.size(), *region};
  }
  for (;;) {
    const Bytes range = wanted.first(std::min(wanted.size(), budget.fragment_bytes));
    Region region;
    const int error = try_to_register(rail, range, region);
    if (error == 0) {
      on_success(budget, range.size());
      return {Answer::granted, range.size(), region};
    }
    budget.successes = 0;
    if (shrink(budget, error, range.size())) continue;
    return {on_refusal(budget, error, range.size(), now), std::min(wanted.size(), budget.most_bytes)};
  }
}

// A refusal costs a system call, and with some drivers a line in the kernel's log. So while fragments are in
// flight, what has been refused is asked for only now and then.
int Registrar::try_to_register(Way rail, Bytes range, Region& region) {
  const std::size_t total = held_bytes_ + range.size();
  if (held_ > 0 && total >= too_many_bytes_ && ++spared_ % kSparedAttempts != 0) return ENOMEM;
  const int error = common_.rails.fabric(rail).register_memory(range, access_, region);
  if (error == ENOMEM) too_many_bytes_ = std::min(too_many_bytes_, total);
  if (error != 0) return error;
  if (total >= too_many_bytes_) too_many_bytes_ = SIZE_MAX;
  region.bytes = range.size();
  held_bytes_ = total;
  return 0;
}

void Registrar::release(Way rail, const Region& region) {
  if (region.handle == nullptr) return;
  common_.rails.fabric(rail).deregister(region);
  --budgets_[rail].held;
  --held_;
  held_bytes_ -= region.bytes;
  for (Budget& budget : budgets_) budget.waiting_for_release = false;
}

void Registrar::step_down(const Budget& budget, int errno_value, Step step) {
  if (std::exchange(last_step_, std::pair(errno_value, step)) == std::pair(errno_value, step)) return;
  common_.step_down(common_.rails.fabric(budget.rail).explain(errno_value), step);
}

void Registrar::on_success(Budget& budget, std::size_t bytes) {
  ++held_;
  ++budget.held;
  budget.attempts = 0;
  if (bytes < budget.refused_bytes) return;
  budget.refused_bytes = 0;
  if (budget.fragment_bytes < budget.most_bytes) {
    if (budget.successes == 0) step_down(budget, ENOMEM, Step::smaller_fragments);
    if (budget.successes % kSuccessesToGrow == kSuccessesToGrow - 1) {
      budget.fragment_bytes = std::min(budget.most_bytes, 2 * budget.fragment_bytes);
    }
  }
  ++budget.successes;
}

// Two fragments in flight keep the link busy, so with two held it is better to wait than to shrink.
bool Registrar::shrink(Budget& budget, int errno_value, std::size_t tried_bytes) {
  const std::size_t least = std::clamp<std::size_t>(budget.most_bytes / 16, 1, kMinFragmentBytes);
  if (errno_value != ENOMEM || budget.held >= 2 || tried_bytes <= least) return false;
  while (budget.fragment_bytes >= tried_bytes) {
    // Limits are powers of two, of which the slots take some. So two halves never fit, and two of these do.
    const bool is_first = budget.fragment_bytes == budget.most_bytes;
    budget.fragment_bytes = std::max(least, is_first ? budget.most_bytes / 8 * 3 : budget.fragment_bytes / 2);
  }
  return true;
}

Registrar::Answer Registrar::on_refusal(Budget& budget, int errno_value, std::size_t tried_bytes,
                                        Deadline now) {
  // Memlock is the process's, and the cgroup's limit is each device's.
  if (may_lift(errno_value) && (errno_value == ENOMEM ? held_ : budget.held) > 0) {
    step_down(budget, errno_value, Step::smaller_fragments);
    budget.waiting_for_release = true;
    return Answer::wait;
  }
  if (may_lift(errno_value) && budget.refused_bytes == 0 && budget.attempts < common_.options.retries) {
    budget.retry_time =
        now + common_.options.retry_delay * (1U << std::min(budget.attempts++, kMaxRetryDoublings));
    ++common_.retries;
    return Answer::wait;
  }
  if (may_lift(errno_value)) budget.refused_bytes = tried_bytes;
  step_down(budget, errno_value, Step::copy);
  return Answer::copy;
}

}  // namespace verbena::transfer
