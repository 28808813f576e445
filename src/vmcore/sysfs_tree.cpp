#include "vmcore/sysfs_tree.hpp"

#include <set>
#include <vector>

namespace verbena::vmcore {
namespace {

constexpr std::uint64_t kMostExports = 200'000;
constexpr std::size_t kMostSysfsEntries = 100'000;

// An export holds addresses as distances from the field itself, where the architecture can.
Result<Address> exported_address(const Object& entry, const std::string& member) {
  const Object distance = entry[member + "_offset"];
  if (!distance.address()) return entry[member].number();
  VERBENA_ASSIGN(const std::uint64_t raw, distance.number());
  return *distance.address() + static_cast<Address>(std::int64_t{static_cast<std::int32_t>(raw)});
}

Result<Address> find_export(const Object& scope, const Symbols& symbols, const std::string& name) {
  VERBENA_ASSIGN(const std::uint64_t step, scope.at("kernel_symbol", 0).size());
  for (const std::string table : {"___ksymtab_gpl", "___ksymtab"}) {
    const Address stop = symbols.find("__stop" + table).value_or(0);
    Address next = symbols.find("__start" + table).value_or(stop);
    for (std::uint64_t seen = 0; next < stop && seen < kMostExports; ++seen, next += step) {
      const Object entry = scope.at("kernel_symbol", next);
      VERBENA_ASSIGN(const Address text, exported_address(entry, "name"));
      if (scope.memory().text(text, name.size() + 1) == name) return exported_address(entry, "value");
    }
  }
  return fail(Cause::failed, name + " is not among the kernel's exports");
}

Result<std::multimap<std::string, Object>> sysfs_children(const Object& folder) {
  std::multimap<std::string, Object> children;
  std::set<Address> seen;
  for (std::vector<Object> links{folder["dir"]["children"]["rb_node"]}; !links.empty();) {
    const Object link = links.back();
    links.pop_back();
    VERBENA_ASSIGN(const Address address, link.number());
    if (address == 0) continue;
    const Object node = link.target().container("kernfs_node", "rb");
    VERBENA_ASSIGN(const std::string name, node["name"].text());
    if (!seen.insert(address).second || seen.size() > kMostSysfsEntries)
      return damaged("a sysfs folder", address);
    children.emplace(name, node);
    links.insert(links.end(), {link.target()["rb_left"], link.target()["rb_right"]});
  }
  return children;
}

}  // namespace

Result<Object> find_sysfs_root(const Object& scope, const Symbols& symbols) {
  VERBENA_ASSIGN(const Address variable, find_export(scope, symbols, "kernel_kobj"));
  const Object folder = scope.at("kobject", scope.memory().number(variable, sizeof(Address)))["sd"].target();
  Object root = folder.either("parent", "__parent").target();
  VERBENA_TRY(root.address());
  return root;
}

Result<std::multimap<std::string, Object>> list_sysfs(const Object& root, std::string_view path) {
  auto entries = sysfs_children(root);
  for (const std::string_view name : split(path, '/')) {
    VERBENA_TRY(entries);
    const auto found = entries->find(std::string(name));
    if (found == entries->end()) return std::multimap<std::string, Object>();
    entries = sysfs_children(found->second);
  }
  return entries;
}

}  // namespace verbena::vmcore
