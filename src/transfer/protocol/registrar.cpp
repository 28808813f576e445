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
constexpr unsigned kMaxRetryDoublings = 6;

std::uintptr_t address_of(Bytes bytes) { return reinterpret_cast<std::uintptr_t>(bytes.data()); }

// Memlock and the rdma cgroup are shared with others, who may let go. Any other refusal is for good.
bool may_lift(int errno_value) { return errno_value == ENOMEM || errno_value == EAGAIN; }

}  // namespace

bool overlaps(Bytes a, Bytes b) {
  return address_of(a) < address_of(b) + b.size() && address_of(b) < address_of(a) + a.size();
}

Result<> PinnedBuffers::add(Bytes memory, Access access) {
  Region region;
  if (const int error = fabric_->register_memory(memory, access, region); error != 0) {
    return Error{Code::no_rdma, fabric_->explain(error).message};
  }
  entries_.push_back({memory, access, region});
  return {};
}

void PinnedBuffers::remove(Bytes memory) {
  std::erase_if(entries_, [&](const Entry& entry) {
    if (!overlaps(entry.memory, memory)) return false;
    fabric_->deregister(entry.region);
    return true;
  });
}

void PinnedBuffers::clear() {
  for (const Entry& entry : entries_) fabric_->deregister(entry.region);
  entries_.clear();
}

std::optional<Region> PinnedBuffers::find(Bytes range, Access access) const {
  for (const Entry& entry : entries_) {
    if (access <= entry.access && address_of(range) >= address_of(entry.memory) &&
        address_of(range) + range.size() <= address_of(entry.memory) + entry.memory.size()) {
      return Region{nullptr, entry.region.local_key, entry.region.remote_key};
    }
  }
  return std::nullopt;
}

Common::Common(Options settings, Fabric* queue_pair, const Geometry& peer)
    : options(std::move(settings)),
      fabric(queue_pair),
      channel(queue_pair, peer, options.copies_in_flight),
      pinned(queue_pair) {}

void Common::step_down(Downgrade downgrade, Step step) {
  downgrade.step = step;
  if (requests.note(std::move(downgrade))) {
    channel.send_control({.type = FrameType::notice}, encode(requests.downgrades().back()));
  }
}

Registrar::Registrar(Common& common, Access access)
    : common_(common),
      access_(access),
      most_bytes_(
          std::min<std::uint64_t>(common.options.fragment_bytes,
                                  common.fabric != nullptr ? common.fabric->max_region_bytes() : UINT64_MAX)),
      fragment_bytes_(most_bytes_) {}

Registrar::Grant Registrar::acquire(Bytes wanted, Deadline now) {
  if (waiting_for_release_ || (retry_time_ != kNever && now < retry_time_)) return {};
  retry_time_ = kNever;
  const Bytes whole = wanted.first(std::min(wanted.size(), most_bytes_));
  const Bytes stretch = wanted.first(std::min(wanted.size(), std::max(most_bytes_, kPinnedFragmentBytes)));
  if (const auto region = common_.pinned.find(stretch, access_)) {
    return {Answer::granted, stretch.size(), *region};
  }
  for (;;) {
    const Bytes range = wanted.first(std::min(wanted.size(), fragment_bytes_));
    Region region;
    const int error = common_.fabric->register_memory(range, access_, region);
    if (error == 0) {
      on_success(range.size());
      return {Answer::granted, range.size(), region};
    }
    successes_ = 0;
    if (!shrink(error, range.size())) return {on_refusal(error, range.size(), now), whole.size()};
  }
}

void Registrar::release(const Region& region) {
  if (region.handle == nullptr) return;
  common_.fabric->deregister(region);
  --held_;
  waiting_for_release_ = false;
}

void Registrar::on_success(std::size_t bytes) {
  ++held_;
  attempts_ = 0;
  if (bytes < refused_bytes_) return;
  refused_bytes_ = 0;
  if (fragment_bytes_ < most_bytes_) {
    if (successes_ == 0) common_.step_down(common_.fabric->explain(ENOMEM), Step::smaller_fragments);
    if (successes_ % kSuccessesToGrow == kSuccessesToGrow - 1) {
      fragment_bytes_ = std::min(most_bytes_, 2 * fragment_bytes_);
    }
  }
  ++successes_;
}

// Two fragments in flight keep the link busy, so with two held it is better to wait than to shrink.
bool Registrar::shrink(int errno_value, std::size_t tried_bytes) {
  const std::size_t least = std::clamp<std::size_t>(most_bytes_ / 16, 1, kMinFragmentBytes);
  if (errno_value != ENOMEM || held_ >= 2 || tried_bytes <= least) return false;
  while (fragment_bytes_ >= tried_bytes) fragment_bytes_ = std::max(least, fragment_bytes_ / 2);
  return true;
}

Registrar::Answer Registrar::on_refusal(int errno_value, std::size_t tried_bytes, Deadline now) {
  if (may_lift(errno_value) && held_ > 0) {
    common_.step_down(common_.fabric->explain(errno_value), Step::smaller_fragments);
    waiting_for_release_ = true;
    return Answer::wait;
  }
  if (may_lift(errno_value) && refused_bytes_ == 0 && attempts_ < common_.options.retries) {
    retry_time_ = now + common_.options.retry_delay * (1U << std::min(attempts_++, kMaxRetryDoublings));
    ++common_.retries;
    return Answer::wait;
  }
  if (may_lift(errno_value)) refused_bytes_ = tried_bytes;
  common_.step_down(common_.fabric->explain(errno_value), Step::copy);
  return Answer::copy;
}

}  // namespace verbena::transfer
