#pragma once

// A kernel with ib_core and RDS built in, whose layouts are unlike any real one's.

#include <bpf/btf.h>

#include <map>

#include "unit/vmcore/fake_image.hpp"
#include "vmcore/dump_snapshot.hpp"

namespace verbena::vmcore::fake {

// A line is a struct and its members. A member is a 64-bit number, NAME:STRUCT, NAME*STRUCT or NAME#LENGTH.
inline constexpr std::string_view kLayouts = R"(list_head next*list_head
hlist_node next*hlist_node
hlist_head first*hlist_node
xarray flags xa_head
xa_node slots#64 marks#3 array parent count offset shift
task_struct comm#2 tgid thread_pid group_leader*task_struct start_boottime
rdma_restrack_entry id user type kern_name*char task*task_struct
rdma_restrack_root next_id xa:xarray
ib_mr length pd res:rdma_restrack_entry
ib_device index refcount name#2 res*rdma_restrack_root
rds_transport t_name#2
rds_conn_path cp_conn cp_state cp_next_tx_seq cp_next_rx_seq
rds_connection c_laddr#2 c_faddr#2 c_hash_node:hlist_node c_trans*rds_transport c_path*rds_conn_path)";

inline std::string make_btf() {
  const std::unique_ptr<btf, void (*)(btf*)> types(btf__new_empty(), btf__free);
  btf* const out = types.get();
  const int word = btf__add_int(out, "u64", 8, 0);
  std::map<std::string, int> ids{{"char", btf__add_int(out, "char", 1, 0)}};
  for (const std::string_view line : split_lines(kLayouts)) {
    const auto words = split_words(line);
    std::vector<std::pair<std::string, int>> members;
    std::int64_t bytes = 0;
    for (std::size_t i = 1; i < words.size(); ++i) {
      const std::size_t mark = std::min(words[i].find_first_of(":*#"), words[i].size());
      const std::string rest(words[i].substr(mark));
      int type = word;
      if (rest.starts_with(':')) type = ids.at(rest.substr(1));
      if (rest.starts_with('#')) type = btf__add_array(out, word, word, std::stoi(rest.substr(1)));
      if (rest.starts_with('*')) {
        type = btf__add_ptr(out, rest == "*char" ? ids["char"] : btf__add_fwd(out, &rest[1], BTF_FWD_STRUCT));
      }
      members.emplace_back(words[i].substr(0, mark), type);
      bytes += btf__resolve_size(out, type);
    }
    ids[std::string(words[0])] = btf__add_struct(out, std::string(words[0]).c_str(), bytes);
    bytes = 0;
    for (const auto& [name, type] : members) {
      btf__add_field(out, name.c_str(), type, bytes * 8, 0);
      bytes += btf__resolve_size(out, type);
    }
  }
  btf__add_enum(out, "rdma_restrack_type", 4);
  btf__add_enum_value(out, "RDMA_RESTRACK_MR", 1);
  btf__add_enum_value(out, "RDMA_RESTRACK_MAX", 2);
  std::uint32_t size = 0;
  const void* data = btf__raw_data(out, &size);
  return {static_cast<const char*>(data), size};
}

// One device, on which process 42 holds the even MRs and a module the odd ones, and one RDS connection.
class FakeKernel {
 public:
  explicit FakeKernel(std::uint64_t mr_count) : btf_(make_btf()), types_(*Types::from_btf(btf_)) {
    btf_start = image.append(btf_);
    image.append(std::string(Memory::kBlockBytes, '\0'));
    const Address module = image.append({"nvme\0", 5});
    const Address task = make("task_struct", {{"tgid", 42}, {"thread_pid", 1}});
    set("task_struct", task, "group_leader", task);
    image.write(field("task_struct", task, "comm"), "ab");
    for (std::uint64_t id = 0; id < mr_count; ++id) {
      mrs.push_back(field("ib_mr", make("ib_mr", {{"length", 100}}), "res"));
      fill("rdma_restrack_entry", mrs.back(),
           {{"id", id}, {"type", 1}, {"user", 1 - id % 2}, {"task", task}, {"kern_name", module}});
    }
    const Address roots = make("rdma_restrack_root");
    store(field("rdma_restrack_root", make("rdma_restrack_root"), "xa"), mrs);
    device = make("ib_device", {{"refcount", 1}, {"res", roots}});
    image.write(field("ib_device", device, "name"), "r0");
    const Address devices = make("xarray", {{"xa_head", device}});
    const Address buckets = add_rds();
    add_kallsyms(image,
                 {{"__start_BTF", btf_start},
                  {"__stop_BTF", btf_start + btf_.size()},
                  {"init_task", task},
                  {"devices", kBase},  // another subsystem's
                  {"devices", devices},
                  {"rdma_nets_rwsem", devices + 16},
                  {"rds_conn_hash", buckets}},
                 Encoding::base_relative);
  }

  Address field(std::string_view type, Address address, std::string_view member) const {
    return address + types_.member(*types_.find_struct(type), member)->bit_offset / 8;
  }
  void set(std::string_view type, Address address, std::string_view member, std::uint64_t value) {
    image.write(field(type, address, member), Image::raw(value));
  }

  Image image;
  Address btf_start = 0;
  Address device = 0;
  Address connection = 0;
  std::vector<Address> mrs;    // their rdma_restrack_entry
  std::vector<Address> nodes;  // of their xarray, the root first

 private:
  using Values = std::initializer_list<std::pair<std::string_view, std::uint64_t>>;

  void fill(std::string_view type, Address address, Values values) {
    for (const auto& [member, value] : values) set(type, address, member, value);
  }

  Address make(std::string_view type, Values values = {}) {
    const Address address = image.append(std::string(*types_.size(*types_.find_struct(type)), '\0'));
    fill(type, address, values);
    return address;
  }

  Address add_node(Address xarray, Address parent, std::uint64_t shift, std::uint64_t first) {
    const Address node = nodes.emplace_back(make(
        "xa_node",
        {{"array", xarray}, {"parent", parent}, {"shift", shift}, {"offset", (first >> (shift + 6)) % 64}}));
    for (std::uint64_t slot = 0; slot < 64 && first + (slot << shift) < mrs.size(); ++slot) {
      const std::uint64_t index = first + (slot << shift);
      const Address entry = shift == 0 ? mrs[index] : add_node(xarray, node, shift - 6, index);
      image.write(field("xa_node", node, "slots") + 8 * slot, Image::raw(entry));
      set("xa_node", node, "count", slot + 1);
    }
    return node + 2;
  }

  void store(Address xarray, const std::vector<Address>& entries) {
    std::uint64_t shift = 0;
    while (entries.size() > (std::uint64_t{64} << shift)) shift += 6;
    if (entries.empty()) return;
    set("xarray", xarray, "xa_head", entries.size() == 1 ? entries[0] : add_node(xarray, 0, shift, 0));
  }

  Address add_rds() {
    connection = make("rds_connection", {{"c_trans", make("rds_transport")}});
    set("rds_connection", connection, "c_path",
        make("rds_conn_path", {{"cp_conn", connection}, {"cp_state", 3}}));
    const Address buckets = image.append(std::string(std::size_t{4096} * 8, '\0'));
    image.write(buckets + 800, Image::raw(field("rds_connection", connection, "c_hash_node")));
    return buckets;
  }

  std::string btf_;
  Types types_;
};

inline Result<Snapshot> snapshot_of(const Image& image) {
  VERBENA_ASSIGN(const auto kernel, Kernel::open(image.reader(), image.info));
  return snapshot_of_kernel(*kernel, {});
}

}  // namespace verbena::vmcore::fake
