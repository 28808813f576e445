#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "vmcore/memory.hpp"
#include "vmcore/types.hpp"

namespace verbena::vmcore {

// A typed place in the kernel's memory. A step that fails gives an object that carries the error on, so that
// a chain needs one check at its end: task["mm"].target()["pinned_vm"].number().
class Object {
 public:
  Object(Memory& memory, const Types& types) : memory_(&memory), types_(&types) {}

  // The struct of that name at an address, with the same memory and types.
  Object at(std::string_view type, const Result<Address>& address) const;
  // The struct of which this is the member `name`.
  Object container(std::string_view type, std::string_view name) const;
  Object operator[](std::string_view member) const;
  // The first of the two names that exists, for a member that was renamed.
  Object either(std::string_view member, std::string_view other) const;
  // Of an array, or of the array that a pointer leads to.
  Object element(std::uint64_t index) const;
  // What a pointer points to. A null pointer is an error.
  Object target() const;

  Result<Address> address() const;
  Result<std::uint64_t> size() const;
  std::uint32_t length() const;  // of an array; else 0
  // Also of a pointer, and of a struct that wraps one number, such as atomic_t. Never sign-extended.
  Result<std::uint64_t> number() const;
  Result<std::string> bytes() const;
  // Of a char array, or of what a char pointer points to.
  Result<std::string> text() const;

  Memory& memory() const { return *memory_; }
  const Types& types() const { return *types_; }

 private:
  Object place(const Result<TypeId>& type, const Result<Address>& address) const;
  Object broken(Error error) const;

  Memory* memory_;
  const Types* types_;
  TypeId type_ = 0;
  Address address_ = 0;
  bool is_bit_field_ = false;
  std::shared_ptr<const Error> error_;
};

using ObjectVisitor = std::function<void(const Object&)>;

// Visits the `type` that holds each node of a list_head or hlist_head list as its `member`. What was visited
// before an error stands.
Result<> walk_list(const Object& head, std::string_view type, std::string_view member,
                   const ObjectVisitor& visit);

struct XarrayEntry {
  std::uint64_t index = 0;
  Address pointer = 0;
  bool has_mark_1 = false;
};

// Visits the entries in order, until `visit` returns false. It goes on past a damaged or missing node, and
// gives the first error.
Result<> walk_xarray(const Object& xarray, const std::function<bool(const XarrayEntry&)>& visit);

}  // namespace verbena::vmcore
