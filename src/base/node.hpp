#pragma once

// A parsed JSON or TOML file. It is one block of memory: the nodes in the file's order, 16 bytes each, and
// then their texts. A node finds its texts and items by their distance from itself, so it is never copied.

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace verbena {

struct Node;

// Stands for a string_view, and is valid as long as its Document.
class NodeText {
 public:
  NodeText() = default;
  NodeText(const NodeText&) = delete;
  NodeText& operator=(const NodeText&) = delete;

  std::string_view view() const;
  operator std::string_view() const { return view(); }
  bool empty() const { return distance_ == 0; }
  bool operator==(std::string_view other) const { return view() == other; }

 private:
  friend class DocumentBuilder;
  std::uint32_t distance_ = 0;  // in bytes, to the text's length
};

// The nodes directly inside an array or object. `size` and `[]` walk along them.
class NodeItems {
 public:
  class Iterator {
   public:
    using value_type = Node;
    using difference_type = std::ptrdiff_t;

    Iterator() = default;
    explicit Iterator(const Node* node) : node_(node) {}
    const Node& operator*() const { return *node_; }
    const Node* operator->() const { return node_; }
    Iterator& operator++();
    Iterator operator++(int) { return std::exchange(*this, ++Iterator(*this)); }
    bool operator==(const Iterator&) const = default;

   private:
    const Node* node_ = nullptr;
  };

  NodeItems() = default;
  NodeItems(const NodeItems&) = delete;
  NodeItems& operator=(const NodeItems&) = delete;

  Iterator begin() const { return Iterator(first()); }
  Iterator end() const;
  bool empty() const { return descendants_ == 0; }
  std::size_t size() const;
  const Node& operator[](std::size_t index) const;

 private:
  friend class DocumentBuilder;
  const Node* first() const { return reinterpret_cast<const Node*>(this + 1); }
  std::uint32_t descendants_ = 0;
};

// A value that remembers its line.
struct Node {
  enum class Kind : std::uint8_t { null, boolean, number, string, array, object };

  Kind kind : 3 = Kind::null;
  std::uint32_t line : 29 = 0;
  NodeText key;     // its name in the enclosing object
  NodeText text;    // of a string, number or boolean; a TOML date is a string
  NodeItems items;  // of an array, or an object's members in the file's order

  // The member with exactly that name, or null.
  const Node* find(std::string_view name) const;
  // "line 3: KEY: MESSAGE", as invalid input.
  Failure reject(std::string_view message) const;
};
static_assert(sizeof(Node) == 16 && offsetof(Node, items) == 12,
              "a node's items must follow its last member");

inline NodeItems::Iterator NodeItems::end() const { return Iterator(first() + descendants_); }
inline NodeItems::Iterator& NodeItems::Iterator::operator++() { return *this = node_->items.end(); }

// Owns the nodes, and stands for the outermost.
class Document {
 public:
  // One string, for `convert`.
  static Document of_text(std::string_view text);

  const Node& root() const { return *reinterpret_cast<const Node*>(block_.get()); }
  operator const Node&() const { return root(); }
  const Node* find(std::string_view name) const { return root().find(name); }
  Failure reject(std::string_view message) const { return root().reject(message); }

 private:
  friend class DocumentBuilder;
  Document() = default;
  std::unique_ptr<std::byte[]> block_;  // NOLINT(*-avoid-c-arrays): room that is not used stays untouched.
};

// Takes the values in the file's order.
class DocumentBuilder {
 public:
  // `text_bytes` is at least the bytes of all keys and texts, with one more for each that is not empty.
  DocumentBuilder(std::size_t values, std::size_t text_bytes);

  bool is_full() const { return values_ == most_values_; }
  bool empty() const { return values_ == 0; }
  std::size_t depth() const { return open_.size(); }

  // Names the next value.
  void key(std::string_view name) { key_ = store(name); }
  // An array or object takes the values that follow, until `close`.
  void add(Node::Kind kind, std::uint32_t line, std::string_view text = {});
  void close();
  Document finish() { return std::move(document_); }

 private:
  const std::byte* store(std::string_view text);
  Node* next_node() const { return reinterpret_cast<Node*>(document_.block_.get()) + values_; }

  Document document_;
  std::size_t values_ = 0;
  std::size_t most_values_;
  std::size_t used_bytes_;
  std::size_t most_bytes_;
  const std::byte* key_ = nullptr;
  std::vector<Node*> open_;
};

}  // namespace verbena
