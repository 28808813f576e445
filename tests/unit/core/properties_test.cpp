#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "derive/counters.hpp"
#include "store/snapshot_file.hpp"
#include "unit/core/samples.hpp"

namespace verbena {
namespace {

TEST(CoreProperties, ARateIsNeverNegativeOrBeyondAnyLink) {
  EXPECT_TRUE(rc::check([](std::uint64_t from, std::uint64_t to, std::uint8_t shift) {
    for (const CounterRule& rule : counter_rules()) {
      const PortCounters counters(
          port_between({{rule.source, from >> (shift % 64)}}, {{rule.source, to >> (shift % 64)}}));
      const Reading<double> rate = counters.all().at(0).per_second;
      if (rate && (*rate < 0 || (rule.common->group == CounterGroup::traffic && *rate > 1e12)))
        RC_FAIL(rule.source);
    }
  }));
}

TEST(CoreProperties, SharedListsBehaveAsSeparateVectors) {
  EXPECT_TRUE(rc::check([](const std::vector<std::uint8_t>& steps) {
    std::array<SharedList<int>, 4> lists;
    std::array<std::vector<int>, 4> vectors;
    for (const unsigned step : steps) {
      const unsigned to = step % 4;
      const unsigned from = step / 4 % 4;
      if (to == from) {
        lists[to].edit().push_back(static_cast<int>(step));
        vectors[to].push_back(static_cast<int>(step));
      } else {
        lists[to] = lists[from];
        vectors[to] = vectors[from];
      }
      if (!std::ranges::equal(lists, vectors, std::ranges::equal)) RC_FAIL("they differ");
    }
  }));
}

TEST(CoreProperties, ASmallStepIsExactWhereverItWraps) {
  EXPECT_TRUE(rc::check([](std::uint16_t below_top, std::uint16_t step) {
    const std::uint32_t from = UINT32_MAX - below_top;
    const std::uint32_t to = from + step;
    const PortCounters counters(
        port_between({{"hw_counters/out_of_sequence", from}}, {{"hw_counters/out_of_sequence", to}}));
    RC_ASSERT(counters.get("out_of_sequence").change.is(step));
  }));
}

TEST(CoreProperties, AnyBytesAndNumbersOutliveASnapshot) {
  EXPECT_TRUE(
      rc::check([](const std::string& name, const std::string& reason, std::uint64_t count, double rate) {
        Snapshot snapshot;
        snapshot.devices.push_back({.name = name, .firmware = Error{Cause::denied, reason, 13}});
        snapshot.devices[0].ports.push_back(
            {.rate_gbps = rate, .counters = sample_at(1, {{"counters/x", count}})});
        const Device loaded = decode_snapshot(encode_snapshot(snapshot)).value().devices.at(0);
        RC_ASSERT(loaded.name == name);
        RC_ASSERT(loaded.firmware == snapshot.devices[0].firmware);
        RC_ASSERT(loaded.ports.at(0).rate_gbps.is(rate));
        RC_ASSERT(loaded.ports.at(0).counters.counters[0].value.is(count));
      }));
}

TEST(CoreProperties, PrintableTextIsValidAndFreeOfControls) {
  EXPECT_TRUE(rc::check([](const std::string& bytes) {
    const std::string text = printable(bytes);
    RC_ASSERT(is_utf8(text));
    RC_ASSERT(std::ranges::none_of(text, [](unsigned char c) { return c < 0x20 || c == 0x7F; }));
  }));
}

TEST(CoreProperties, NaturalOrderIsAStrictOrder) {
  const auto word = rc::gen::container<std::string>(rc::gen::elementOf(std::string("0019_a/")));
  EXPECT_TRUE(rc::check([&word] {
    const std::string a = *word;
    const std::string b = *word;
    const std::string c = *word;
    RC_ASSERT(int{natural_less(a, b)} + int{natural_less(b, a)} + int{a == b} == 1);
    RC_ASSERT(!(natural_less(a, b) && natural_less(b, c)) || natural_less(a, c));
  }));
}

}  // namespace
}  // namespace verbena
