#include "vmcore/object.hpp"

#include <algorithm>
#include <unordered_set>

namespace verbena::vmcore {
namespace {

constexpr std::size_t kLongestText = 256;
constexpr std::size_t kLargestValueBytes = 4096;
constexpr std::size_t kLongestList = 200'000;

}  // namespace

Object Object::broken(Error error) const {
  Object result(*memory_, *types_);
  result.error_ = std::make_shared<const Error>(std::move(error));
  return result;
}

Object Object::place(const Result<TypeId>& type, const Result<Address>& address) const {
  if (!address) return broken(address.error());
  if (!type) return broken(type.error());
  Object result(*memory_, *types_);
  result.type_ = *type;
  result.address_ = *address;
  return result;
}

Object Object::at(std::string_view type, const Result<Address>& address) const {
  return place(types_->find_struct(type), address);
}

Object Object::container(std::string_view type, std::string_view name) const {
  if (error_) return *this;
  const auto offset = at(type, 0)[name].address();
  return at(type, offset.map([&](Address bytes) { return address_ - bytes; }));
}

Object Object::operator[](std::string_view member) const {
  if (error_) return *this;
  const auto found = types_->member(type_, member);
  if (!found) return broken(found.error());
  Object result = place(found->type, address_ + found->bit_offset / 8);
  result.is_bit_field_ = found->bits != 0;
  return result;
}

Object Object::either(std::string_view member, std::string_view other) const {
  return (*this)[types_->member(type_, member) ? member : other];
}

Object Object::element(std::uint64_t index) const {
  if (error_) return *this;
  const auto array = types_->array(type_);
  if (array && index >= array->length) return broken(damaged("an array's type", address_).value());
  const Object first = array ? place(array->element, address_) : target();
  return place(first.type_,
               first.size().map([&](std::uint64_t bytes) { return first.address_ + index * bytes; }));
}

Object Object::target() const {
  const auto pointer = number();
  if (pointer == 0U) return broken(damaged("a null pointer", address_).value());
  return place(types_->pointee(type_), pointer);
}

Result<Address> Object::address() const {
  if (error_) return fail(*error_);
  return address_;
}

Result<std::uint64_t> Object::size() const {
  if (error_) return fail(*error_);
  return types_->size(type_);
}

std::uint32_t Object::length() const { return types_->array(type_).value_or(Types::Array{}).length; }

Result<std::uint64_t> Object::number() const {
  VERBENA_ASSIGN(const std::uint64_t width, size());
  if (is_bit_field_) return fail(Cause::failed, "this kernel has a bit field where a number is expected");
  return memory_->number(address_, width);
}

Result<std::string> Object::bytes() const {
  VERBENA_ASSIGN(const std::uint64_t count, size());
  if (count > kLargestValueBytes) return damaged("a value's type", address_);
  return memory_->bytes(address_, count);
}

Result<std::string> Object::text() const {
  if (length() > 0) return memory_->text(address_, std::min<std::size_t>(length(), kLongestText));
  VERBENA_ASSIGN(const Address start, target().address());
  return memory_->text(start, kLongestText);
}

Result<> walk_list(const Object& head, std::string_view type, std::string_view member,
                   const ObjectVisitor& visit) {
  VERBENA_ASSIGN(const Address start, head.address());
  // A list_head's list is a ring, and an hlist_head's ends with null.
  const bool is_ring = head["next"].address().has_value();
  std::unordered_set<Address> seen;
  for (Object link = head.either("next", "first");; link = link.target()["next"]) {
    VERBENA_ASSIGN(const Address next, link.number());
    if (next == (is_ring ? start : 0)) return {};
    if (next == 0 || !seen.insert(next).second || seen.size() > kLongestList)
      return damaged("the list", start);
    VERBENA_TRY(link.target()["next"].number());
    visit(link.target().container(type, member));
  }
}

}  // namespace verbena::vmcore
