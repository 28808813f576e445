#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"

struct btf;
struct btf_type;

namespace verbena::vmcore {

using TypeId = std::uint32_t;

// The layouts of the kernel's types, or of one module's and the kernel's, from BTF that may be damaged.
class Types {
 public:
  struct Member {
    TypeId type = 0;
    std::uint64_t bit_offset = 0;
    unsigned bits = 0;  // of a bit field; else 0
  };
  struct Array {
    TypeId element = 0;
    std::uint32_t length = 0;
  };

  // A module's BTF continues `base`, which must outlive it.
  static Result<Types> parse(std::string_view bytes, const Types* base = nullptr);

  Result<TypeId> find_struct(std::string_view name) const;
  Result<std::uint64_t> enumerator(std::string_view name) const;
  // Looks inside members that have no name too.
  Result<Member> member(TypeId type, std::string_view name) const;
  Result<std::uint64_t> size(TypeId type) const;
  Result<TypeId> pointee(TypeId type) const;
  std::optional<Array> array(TypeId type) const;

 private:
  explicit Types(btf* parsed);
  // Without typedefs and qualifiers. Null for void and for damage.
  const btf_type* bare(TypeId type) const;
  std::string_view name_at(std::uint32_t offset) const;
  std::optional<Member> search_member(TypeId type, std::string_view name, unsigned& budget) const;

  std::shared_ptr<btf> btf_;
  // What has been asked, since walkers ask the same for each object.
  mutable std::map<std::string, std::optional<TypeId>, std::less<>> structs_;
  mutable std::map<std::string, std::optional<std::uint64_t>, std::less<>> enumerators_;
  mutable std::map<TypeId, std::map<std::string, std::optional<Member>, std::less<>>> members_;
};

}  // namespace verbena::vmcore
