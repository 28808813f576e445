#include "explain/log/anchor_search.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <vector>

namespace verbena::explain {
namespace {

constexpr std::size_t kGram = 6;
constexpr std::size_t kStride = 6;
static_assert(kShortestAnchor == kGram + kStride - 1);

std::uint64_t gram_at(const char* place) {
  std::uint64_t gram = 0;
  std::memcpy(&gram, place, kGram);
  return gram;
}

// The same in one load, where two more bytes follow.
std::uint64_t gram_within(const char* place) {
  constexpr auto kMask =
      std::bit_cast<std::uint64_t>(std::array<std::uint8_t, 8>{255, 255, 255, 255, 255, 255});
  std::uint64_t word = 0;
  std::memcpy(&word, place, sizeof word);
  return word & kMask;
}

// Six neighbouring grams of each anchor, so that one of them is met wherever the anchor lies.
class GramTable {
 public:
  struct Entry {
    std::uint64_t gram = 0;
    const Pattern* pattern = nullptr;
    std::uint16_t offset = 0;  // in the anchor
    std::uint16_t next = 0;    // in the same slot
  };

  GramTable() {
    for (const Pattern& pattern : patterns()) {
      // The middle of a message is more its own than its first and last words.
      const std::size_t first = (pattern.anchor.size() - kShortestAnchor) / 2;
      for (std::size_t offset = first; offset < first + kStride; ++offset) {
        const std::uint64_t gram = gram_at(&pattern.anchor[offset]);
        std::uint16_t& head = heads_[slot_of(gram)];
        entries_.push_back({gram, &pattern, static_cast<std::uint16_t>(offset), head});
        head = static_cast<std::uint16_t>(entries_.size() - 1);
      }
    }
  }

  std::uint16_t head_of(std::uint64_t gram) const { return heads_[slot_of(gram)]; }

  // Calls visit(pattern, start) for each anchor that has one of its grams at `place`.
  template <class Visit>
  void each_anchor(std::string_view text, std::size_t place, const Visit& visit) const {
    const std::uint64_t gram = gram_at(&text[place]);
    for (std::uint16_t index = heads_[slot_of(gram)]; index != 0; index = entries_[index].next) {
      const Entry& entry = entries_[index];
      if (entry.gram == gram && entry.offset <= place &&
          text.substr(place - entry.offset).starts_with(entry.pattern->anchor)) {
        visit(*entry.pattern, place - entry.offset);
      }
    }
  }

 private:
  static constexpr unsigned kSlotBits = 17;
  static std::size_t slot_of(std::uint64_t gram) { return gram * 0x9e3779b97f4a7c15U >> (64 - kSlotBits); }

  std::vector<std::uint16_t> heads_ = std::vector<std::uint16_t>(std::size_t{1} << kSlotBits);
  std::vector<Entry> entries_{1};  // index 0 ends a chain
};

// The next place before `end`, in strides, whose gram may be an anchor's. Nearly all the time is spent here.
std::size_t next_suspect(const GramTable& table, const char* text, std::size_t place, std::size_t end) {
  const auto head = [&](std::size_t nth) { return table.head_of(gram_within(text + place + nth * kStride)); };
  while (place + 4 * kStride <= end && (head(0) | head(1) | head(2) | head(3)) == 0) place += 4 * kStride;
  while (place < end && table.head_of(gram_at(text + place)) == 0) place += kStride;
  return place;
}

LineMatch line_around(std::string_view text, std::size_t place) {
  LineMatch line{nullptr, place - std::min(place, kLineReach), std::min(text.size(), place + kLineReach)};
  for (const char ending : {'\n', '\r'}) {
    if (const void* found = memrchr(&text[line.start], ending, place - line.start))
      line.start = static_cast<std::size_t>(static_cast<const char*>(found) - text.data()) + 1;
    line.end = std::min(line.end, text.substr(0, line.end).find(ending, place));
  }
  return line;
}

}  // namespace

std::optional<LineMatch> find_line(std::string_view text, std::size_t from, std::size_t limit) {
  static const GramTable table;
  if (text.size() < kGram) return {};
  const std::size_t last_gram = text.size() - kGram + 1;
  // An anchor that starts before the limit has its grams less than this far past it.
  constexpr std::size_t kLongestAnchor = 64;
  const std::size_t end = std::min(last_gram, limit + kLongestAnchor);
  for (std::size_t place = from; (place = next_suspect(table, text.data(), place, end)) < end;) {
    bool is_anchored = false;
    table.each_anchor(text, place, [&](const Pattern&, std::size_t start) {
      is_anchored |= from <= start && start < limit;
    });
    if (!is_anchored) {
      place += kStride;
      continue;
    }
    LineMatch match = line_around(text, place);
    const std::string_view line = text.substr(match.start, match.end - match.start);
    const std::size_t line_end = std::min(last_gram, match.end);
    for (; (place = next_suspect(table, text.data(), place, line_end)) < line_end; place += kStride) {
      table.each_anchor(text, place, [&](const Pattern& pattern, std::size_t) {
        if ((match.pattern == nullptr || &pattern < match.pattern) &&
            line.find(pattern.also) != std::string_view::npos)
          match.pattern = &pattern;
      });
    }
    if (match.pattern != nullptr) return match;
  }
  return {};
}

}  // namespace verbena::explain
