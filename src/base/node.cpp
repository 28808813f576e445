#include "base/node.hpp"

#include <fmt/core.h>

#include <cstring>
#include <stdexcept>

#include "base/text.hpp"

namespace verbena {
namespace {

// A text's length is one byte, or this byte and four more.
constexpr std::size_t kLongText = 255;
constexpr std::uint32_t kLineMask = (1U << 29U) - 1;

}  // namespace

std::string_view NodeText::view() const {
  if (empty()) return "";
  const char* start = reinterpret_cast<const char*>(this) + distance_;
  std::uint32_t length = static_cast<unsigned char>(*start++);
  if (length < kLongText) return {start, length};
  std::memcpy(&length, start, sizeof length);
  return {start + sizeof length, length};
}

std::size_t NodeItems::size() const {
  return static_cast<std::size_t>(std::ranges::distance(begin(), end()));
}

const Node& NodeItems::operator[](std::size_t index) const {
  return *std::ranges::next(begin(), static_cast<std::ptrdiff_t>(index));
}

const Node* Node::find(std::string_view name) const {
  if (kind != Kind::object) return nullptr;
  for (const Node& member : items) {
    if (member.key == name) return &member;
  }
  return nullptr;
}

Failure Node::reject(std::string_view message) const {
  return invalid(fmt::format("line {}: {}{}{}", line, printable(key.view().substr(0, 60)),
                             key.empty() ? "" : ": ", message));
}

Document Document::of_text(std::string_view text) {
  DocumentBuilder builder(1, text.size() + 1);
  builder.add(Node::Kind::string, 1, text);
  return builder.finish();
}

DocumentBuilder::DocumentBuilder(std::size_t values, std::size_t text_bytes)
    : most_values_(values),
      used_bytes_(values * sizeof(Node)),
      most_bytes_(used_bytes_ + text_bytes + text_bytes / kLongText * sizeof(std::uint32_t)) {
  if (most_bytes_ > UINT32_MAX) throw std::length_error("a document is too large");
  // NOLINTNEXTLINE(*-avoid-c-arrays)
  document_.block_ = std::make_unique_for_overwrite<std::byte[]>(most_bytes_);
}

const std::byte* DocumentBuilder::store(std::string_view text) {
  if (text.empty()) return nullptr;
  const auto length = static_cast<std::uint32_t>(text.size());
  const std::size_t head = length < kLongText ? 1 : 1 + sizeof length;
  if (head + text.size() > most_bytes_ - used_bytes_) throw std::length_error("a document outgrew its room");
  std::byte* start = document_.block_.get() + used_bytes_;
  *start = static_cast<std::byte>(std::min(text.size(), kLongText));
  std::memcpy(start + 1, &length, head - 1);
  std::memcpy(start + head, text.data(), length);
  used_bytes_ += head + length;
  return start;
}

void DocumentBuilder::add(Node::Kind kind, std::uint32_t line, std::string_view text) {
  if (is_full()) throw std::length_error("a document outgrew its room");
  Node* node = std::construct_at(next_node());
  ++values_;
  const auto point = [](NodeText& from, const std::byte* to) {
    if (to != nullptr) from.distance_ = static_cast<std::uint32_t>(to - reinterpret_cast<std::byte*>(&from));
  };
  node->kind = kind;
  node->line = line & kLineMask;
  point(node->key, std::exchange(key_, nullptr));
  point(node->text, store(text));
  if (kind == Node::Kind::array || kind == Node::Kind::object) open_.push_back(node);
}

void DocumentBuilder::close() {
  open_.back()->items.descendants_ = static_cast<std::uint32_t>(next_node() - open_.back() - 1);
  open_.pop_back();
}

}  // namespace verbena
