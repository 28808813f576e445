#include "transfer/protocol/outbox.hpp"

#include <algorithm>

namespace verbena::transfer {

void Outbox::add(const Frame& frame, std::string_view body) {
  add_borrowed(frame, bytes_of(body));
  if (!entries_.back().borrowed.empty()) entries_.back().owned = body;
}

std::uint64_t Outbox::add_borrowed(const Frame& frame, Bytes body) {
  Entry& entry = entries_.emplace_back();
  Frame sized = frame;
  sized.body_bytes = static_cast<std::uint32_t>(body.size());
  encode_header(sized, entry.head.data());
  entry.head_bytes = kHeaderBytes;
  if (body.size() <= kHeadBytes - kHeaderBytes) {
    std::copy(body.begin(), body.end(), entry.head.begin() + kHeaderBytes);
    entry.head_bytes += body.size();
  } else {
    entry.borrowed = body;
  }
  end_ += kHeaderBytes + body.size();
  return end_;
}

std::size_t Outbox::gather(std::span<Bytes> pieces) const {
  std::size_t count = 0;
  std::size_t skip = front_written_;
  for (const Entry& entry : entries_) {
    for (const Bytes part : {Bytes(entry.head.data(), entry.head_bytes), entry.body()}) {
      if (count == pieces.size()) return count;
      if (skip < part.size()) pieces[count++] = part.subspan(skip);
      skip -= std::min(skip, part.size());
    }
  }
  return count;
}

Bytes Outbox::borrowed_front() const {
  if (entries_.empty()) return {};
  const Entry& front = entries_.front();
  if (!front.owned.empty() || front_written_ < front.head_bytes) return {};
  return front.borrowed.subspan(front_written_ - front.head_bytes);
}

void Outbox::consume(std::size_t bytes) {
  written_ += bytes;
  front_written_ += bytes;
  while (!entries_.empty()) {
    const std::size_t size = entries_.front().head_bytes + entries_.front().body().size();
    if (front_written_ < size) break;
    front_written_ -= size;
    entries_.pop_front();
  }
}

void Outbox::stop_borrowing() {
  for (Entry& entry : entries_) {
    if (entry.owned.empty()) entry.owned = text_of(entry.borrowed);
  }
}

void Outbox::discard() {
  entries_.clear();
  front_written_ = 0;
  end_ = written_;
}

}  // namespace verbena::transfer
