#include "vmcore/types.hpp"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include <span>

#include "os/fd.hpp"
#include "os/files.hpp"

namespace verbena::vmcore {
namespace {

// Damaged BTF can have cycles.
constexpr int kLongestTypeChain = 32;
constexpr unsigned kMostUnnamedMembers = 256;

// libbpf exports btf__new_split only from 1.4, but has long read split BTF from a file.
Result<btf*> parse_split_btf(std::string_view bytes, btf* base) {
  const Fd file(memfd_create("btf", MFD_CLOEXEC));
  if (!file) return fail_errno("memfd_create");
  VERBENA_TRY(write_all(file.get(), bytes, "memfd"));
  return btf__parse_raw_split(fmt::format("/proc/self/fd/{}", file.get()).c_str(), base);
}

template <class Cache, class Search>
auto remembered(Cache& cache, std::string_view name, const Search& search) {
  auto found = cache.find(name);
  if (found == cache.end()) found = cache.emplace(name, search()).first;
  return found->second;
}

Failure unknown_layout(const std::string& what) {
  return fail(Cause::failed, "this kernel's BTF has no " + what);
}

}  // namespace

Types::Types(btf* parsed) : btf_(parsed, btf__free) {}

Result<Types> Types::parse(std::string_view bytes, const Types* base) {
  libbpf_set_print(nullptr);
  const std::string aligned(bytes);
  VERBENA_ASSIGN(btf* const parsed,
                 base != nullptr ? parse_split_btf(bytes, base->btf_.get())
                                 : btf__new(aligned.data(), static_cast<std::uint32_t>(aligned.size())));
  if (libbpf_get_error(parsed) != 0) return fail(Cause::malformed, "it is not valid BTF");
  return Types(parsed);
}

std::string_view Types::name_at(std::uint32_t offset) const {
  const char* name = btf__name_by_offset(btf_.get(), offset);
  return name != nullptr ? name : "?";
}

const btf_type* Types::bare(TypeId type) const {
  for (int step = 0; step < kLongestTypeChain && type != 0; ++step) {
    const btf_type* found = btf__type_by_id(btf_.get(), type);
    if (found != nullptr && btf_is_fwd(found)) {
      type = find_struct(name_at(found->name_off)).value_or(0);
    } else if (found != nullptr && (btf_is_mod(found) || btf_is_typedef(found))) {
      type = found->type;
    } else {
      return found;
    }
  }
  return nullptr;
}

// From the end, so that a module's own types come before the kernel's.
Result<TypeId> Types::find_struct(std::string_view name) const {
  const auto found = remembered(structs_, name, [&]() -> std::optional<TypeId> {
    for (TypeId id = btf__type_cnt(btf_.get()) - 1; id > 0; --id) {
      const btf_type* type = btf__type_by_id(btf_.get(), id);
      if (btf_is_struct(type) && name_at(type->name_off) == name) return id;
    }
    return std::nullopt;
  });
  if (!found) return unknown_layout(fmt::format("struct {}", name));
  return *found;
}

Result<std::uint64_t> Types::enumerator(std::string_view name) const {
  const auto found = remembered(enumerators_, name, [&]() -> std::optional<std::uint64_t> {
    for (TypeId id = btf__type_cnt(btf_.get()) - 1; id > 0; --id) {
      const btf_type* type = btf__type_by_id(btf_.get(), id);
      if (!btf_is_enum(type)) continue;
      for (const auto& value : std::span(btf_enum(type), btf_vlen(type))) {
        if (name_at(value.name_off) == name) return static_cast<std::uint32_t>(value.val);
      }
    }
    return std::nullopt;
  });
  if (!found) return unknown_layout(std::string(name));
  return *found;
}

std::optional<Types::Member> Types::search_member(TypeId type, std::string_view name,
                                                  unsigned& budget) const {
  const btf_type* outer = bare(type);
  if (outer == nullptr || !btf_is_composite(outer)) return std::nullopt;
  const std::span members(btf_members(outer), btf_vlen(outer));
  for (std::uint32_t i = 0; i < members.size(); ++i) {
    const Member found{members[i].type, btf_member_bit_offset(outer, i), btf_member_bitfield_size(outer, i)};
    if (name_at(members[i].name_off) == name) return found;
    if (members[i].name_off != 0 || budget == 0) continue;
    if (auto inner = search_member(found.type, name, --budget)) {
      inner->bit_offset += found.bit_offset;
      return inner;
    }
  }
  return std::nullopt;
}

Result<Types::Member> Types::member(TypeId type, std::string_view name) const {
  unsigned budget = kMostUnnamedMembers;
  if (const auto found =
          remembered(members_[type], name, [&] { return search_member(type, name, budget); })) {
    return *found;
  }
  const btf_type* outer = bare(type);
  return unknown_layout(fmt::format("{}.{}", outer != nullptr ? name_at(outer->name_off) : "?", name));
}

Result<std::uint64_t> Types::size(TypeId type) const {
  std::uint64_t elements = 1;
  for (int step = 0; step < kLongestTypeChain; ++step) {
    const btf_type* found = bare(type);
    if (found == nullptr) break;
    if (!btf_is_array(found)) return elements * (btf_is_ptr(found) ? sizeof(std::uint64_t) : found->size);
    elements *= btf_array(found)->nelems;
    type = btf_array(found)->type;
  }
  return unknown_layout(fmt::format("size for type {}", type));
}

Result<TypeId> Types::pointee(TypeId type) const {
  const btf_type* found = bare(type);
  if (found == nullptr || !btf_is_ptr(found)) return unknown_layout("pointer where one belongs");
  return found->type;
}

std::optional<Types::Array> Types::array(TypeId type) const {
  const btf_type* found = bare(type);
  if (found == nullptr || !btf_is_array(found)) return std::nullopt;
  return Array{btf_array(found)->type, btf_array(found)->nelems};
}

}  // namespace verbena::vmcore
