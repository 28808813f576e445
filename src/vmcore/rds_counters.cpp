#include "vmcore/rds_counters.hpp"

#include <algorithm>

namespace verbena::vmcore {
namespace {

constexpr std::size_t kWordBytes = 8;
constexpr std::uint64_t kMostDumpedCpus = 8192;
constexpr std::uint64_t kMostRdsCounters = 1024;
constexpr std::size_t kLongestCounterName = 31;

// How far each CPU's copy of a per-CPU variable is from its symbol. A panic marks the other CPUs offline, so
// every possible one counts.
Result<std::vector<Address>> per_cpu_offsets(Kernel& kernel) {
  Memory& memory = kernel.scope().memory();
  VERBENA_ASSIGN(const Address table, kernel.symbol("__per_cpu_offset"));
  VERBENA_ASSIGN(const Address mask, kernel.symbol("__cpu_possible_mask"));
  VERBENA_ASSIGN(const Address count, kernel.symbol("nr_cpu_ids"));
  VERBENA_ASSIGN(const std::uint64_t cpus, memory.number(count, 4));
  if (cpus == 0 || cpus > kMostDumpedCpus) return damaged("the number of CPUs", count);
  std::vector<Address> offsets;
  for (std::uint64_t cpu = 0; cpu < cpus; ++cpu) {
    VERBENA_ASSIGN(const std::uint64_t word, memory.number(mask + cpu / 64 * kWordBytes, kWordBytes));
    if ((word >> cpu % 64 & 1U) == 0) continue;
    VERBENA_ASSIGN(offsets.emplace_back(), memory.number(table + cpu * kWordBytes, kWordBytes));
  }
  return offsets;
}

bool is_counter_name(const std::string& text) {
  return !text.empty() &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos;
}

// As in the running kernel, the table of names labels the struct's members by position, and may be shorter.
Result<> add_rds_counters(Kernel& kernel, const std::string& module, const std::string& prefix,
                          const std::vector<Address>& offsets, std::vector<RdsCounter>& counters) {
  const std::string table = prefix + "_stat_names";
  VERBENA_ASSIGN(const bool loaded, kernel.has(module, prefix + "_stats"));
  if (!loaded) return {};
  VERBENA_ASSIGN(const Object scope, kernel.scope(module));
  VERBENA_ASSIGN(const Address names, kernel.symbol(table, module, table));
  VERBENA_ASSIGN(const Address values, kernel.symbol(prefix + "_stats", module, prefix + "_stats"));
  VERBENA_ASSIGN(const std::uint64_t bytes, scope.at(prefix + "_statistics", values).size());
  const auto table_bytes = kernel.symbol_size(table, module);
  Memory& memory = scope.memory();
  for (std::uint64_t at = 0;
       at < std::min({bytes, table_bytes.value_or(bytes), kMostRdsCounters * kWordBytes}); at += kWordBytes) {
    VERBENA_ASSIGN(const Address text, memory.number(names + at, kWordBytes));
    const auto name = memory.text(text, kLongestCounterName);
    if (!name || !is_counter_name(*name)) {
      if (!table_bytes && at > 0) break;
      return name ? damaged("a counter's name", text) : fail(name.error());
    }
    RdsCounter& counter = counters.emplace_back(RdsCounter{*name});
    for (const Address offset : offsets) {
      VERBENA_ASSIGN(const std::uint64_t share, memory.number(values + offset + at, kWordBytes));
      counter.value += share;
    }
  }
  return {};
}

}  // namespace

Result<std::vector<RdsCounter>> sum_rds_counters(Kernel& kernel) {
  VERBENA_ASSIGN(const auto offsets, per_cpu_offsets(kernel));
  std::vector<RdsCounter> counters;
  for (const auto& [module, prefix] :
       {std::pair("rds", "rds"), {"rds_rdma", "rds_ib"}, {"rds_tcp", "rds_tcp"}}) {
    VERBENA_TRY(add_rds_counters(kernel, module, prefix, offsets, counters));
  }
  return counters;
}

}  // namespace verbena::vmcore
