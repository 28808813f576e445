#include "model/cpu_set.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/text.hpp"

namespace verbena {
namespace {

constexpr unsigned kCpusPerWord = 64;

// Takes the number at the start of `rest`, and the spaces after it.
std::optional<std::uint64_t> take_cpu_number(std::string_view& rest) {
  const std::string_view digits = rest.substr(0, rest.find_first_not_of("0123456789"));
  rest = trim(rest.substr(digits.size()));
  return parse_uint(digits);
}

bool take_cpu_list_mark(std::string_view& rest, char mark) {
  if (!rest.starts_with(mark)) return false;
  rest = trim(rest.substr(1));
  return true;
}

}  // namespace

Result<CpuSet> CpuSet::parse(std::string_view list) {
  const auto reject = [list](std::string_view why) {
    return fail(Cause::malformed, fmt::format("{} is not a list of CPUs{}", quoted_text(trim(list)), why));
  };
  CpuSet set;
  for (std::string_view rest = trim(list); !rest.empty(); take_cpu_list_mark(rest, ',')) {
    const auto first = take_cpu_number(rest);
    const auto last = take_cpu_list_mark(rest, '-') ? take_cpu_number(rest) : first;
    if (!first || !last) return reject(" such as 0-3,8");
    if (*first > *last) return reject(fmt::format(": {}-{} runs backwards", *first, *last));
    if (*last >= kMostCpus) return reject(fmt::format(": {} is past the limit of {}", *last, kMostCpus - 1));
    set.insert_range(static_cast<unsigned>(*first), static_cast<unsigned>(*last));
  }
  return set;
}

std::string CpuSet::text() const {
  std::string list;
  const std::vector<unsigned> cpus = members();
  for (std::size_t first = 0, last = 0; first < cpus.size(); first = ++last) {
    while (last + 1 < cpus.size() && cpus[last + 1] == cpus[last] + 1) ++last;
    list += (list.empty() ? "" : ",") + std::to_string(cpus[first]);
    if (last > first) list += "-" + std::to_string(cpus[last]);
  }
  return list;
}

void CpuSet::insert(unsigned cpu) { insert_range(cpu, cpu); }

void CpuSet::insert_range(unsigned first, unsigned last) {
  if (words_.size() <= last / kCpusPerWord) words_.resize(last / kCpusPerWord + 1);
  for (unsigned word = first / kCpusPerWord; word <= last / kCpusPerWord; ++word) {
    std::uint64_t bits = UINT64_MAX;
    if (word == first / kCpusPerWord) bits &= UINT64_MAX << (first % kCpusPerWord);
    if (word == last / kCpusPerWord) bits &= UINT64_MAX >> (kCpusPerWord - 1 - last % kCpusPerWord);
    words_[word] |= bits;
  }
}

bool CpuSet::contains(unsigned cpu) const {
  return cpu / kCpusPerWord < words_.size() && (words_[cpu / kCpusPerWord] >> (cpu % kCpusPerWord) & 1U) != 0;
}

unsigned CpuSet::size() const { return count_common(*this); }

std::vector<unsigned> CpuSet::members() const {
  std::vector<unsigned> cpus;
  for (unsigned word = 0; word < words_.size(); ++word) {
    for (std::uint64_t bits = words_[word]; bits != 0; bits &= bits - 1) {
      cpus.push_back(word * kCpusPerWord + static_cast<unsigned>(std::countr_zero(bits)));
    }
  }
  return cpus;
}

unsigned CpuSet::count_common(const CpuSet& other) const {
  int count = 0;
  const std::size_t shared = std::min(words_.size(), other.words_.size());
  for (std::size_t word = 0; word < shared; ++word) count += std::popcount(words_[word] & other.words_[word]);
  return static_cast<unsigned>(count);
}

CpuSet& CpuSet::operator|=(const CpuSet& other) {
  if (words_.size() < other.words_.size()) words_.resize(other.words_.size());
  for (std::size_t word = 0; word < other.words_.size(); ++word) words_[word] |= other.words_[word];
  return *this;
}

CpuSet CpuSet::operator&(const CpuSet& other) const {
  CpuSet common = *this;
  common.words_.resize(std::min(words_.size(), other.words_.size()));
  for (std::size_t word = 0; word < common.words_.size(); ++word) common.words_[word] &= other.words_[word];
  common.drop_empty_words();
  return common;
}

CpuSet CpuSet::operator-(const CpuSet& other) const {
  CpuSet rest = *this;
  const std::size_t shared = std::min(words_.size(), other.words_.size());
  for (std::size_t word = 0; word < shared; ++word) rest.words_[word] &= ~other.words_[word];
  rest.drop_empty_words();
  return rest;
}

void CpuSet::drop_empty_words() {
  while (!words_.empty() && words_.back() == 0) words_.pop_back();
}

}  // namespace verbena
