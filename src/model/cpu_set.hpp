#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace verbena {

// A set of logical CPUs.
class CpuSet {
 public:
  // The kernel's largest NR_CPUS.
  static constexpr unsigned kMostCpus = 8192;

  // The kernel's list format: "0-3,8". Spaces may surround or separate the items, and "" is the empty set.
  static Result<CpuSet> parse(std::string_view list);
  std::string text() const;

  // `cpu` is below kMostCpus.
  void insert(unsigned cpu);
  bool contains(unsigned cpu) const;
  bool empty() const { return words_.empty(); }
  unsigned size() const;
  std::size_t bytes() const { return words_.size() * sizeof(std::uint64_t); }  // of memory
  std::vector<unsigned> members() const;                                       // ascending

  // The size of the intersection, without building it.
  unsigned count_common(const CpuSet& other) const;
  bool overlaps(const CpuSet& other) const { return count_common(other) > 0; }
  bool covers(const CpuSet& other) const { return count_common(other) == other.size(); }

  CpuSet& operator|=(const CpuSet& other);
  CpuSet operator|(const CpuSet& other) const { return CpuSet(*this) |= other; }
  CpuSet operator&(const CpuSet& other) const;
  CpuSet operator-(const CpuSet& other) const;
  bool operator==(const CpuSet&) const = default;

 private:
  void insert_range(unsigned first, unsigned last);
  void drop_empty_words();

  std::vector<std::uint64_t> words_;  // the last is never 0, so that equal sets compare equal
};

}  // namespace verbena
