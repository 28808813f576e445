#include <gtest/gtest.h>

#include <random>

#include "render/resources/accounts.hpp"
#include "store/object_rows.hpp"
#include "store/snapshot_file.hpp"
#include "unit/resources/sample.hpp"

namespace verbena {
namespace {

Snapshot snapshot_of(const HoldingsBuilder& builder) {
  return {.resources = std::make_shared<ResourceSet>(ResourceSet{{sample::device("rxe0", builder)}})};
}

std::string every_answer(const Snapshot& snapshot) {
  const Accounts accounts = account(snapshot);
  std::string text = accounts_json({accounts}, JsonWriter::Layout::one_line);
  for (const ResourceKind kind : kResourceKinds) {
    text += listing_json(list_objects(*snapshot.resources, kind, {}), kind, accounts);
  }
  return text;
}

HoldingsBuilder random_holdings(unsigned seed) {
  std::mt19937 random(seed);
  const auto below = [&](std::uint32_t end) { return static_cast<std::uint32_t>(random() % end); };
  HoldingsBuilder builder;
  Owner odd = sample::process(7, "/a.service");
  odd.command = std::string("\xff\n;,");
  for (const Owner& owner : {odd, Owner{OwnerKind::kernel, "rds"}}) builder.owner_index(owner);
  builder.mark_incomplete(kResourceKinds.at(below(7)), {Cause::gone, "vanished"});
  for (int i = 0; i < 60; ++i) {
    ResourceObject object{below(12), below(2)};
    if (below(4) == 0) object.parent = below(3);
    if (below(4) == 0) object.size = UINT64_MAX - below(2);
    if (below(4) == 0)
      object.endpoint = std::make_shared<Endpoint>(Endpoint{1, below(3), {}, "rc", "rts", "a", "b"});
    builder.add(kResourceKinds.at(below(7)), object);
  }
  return builder;
}

TEST(ResourceCodec, AReplayGivesTheSameAnswers) {
  for (unsigned seed = 1; seed <= 20; ++seed) {
    const Snapshot snapshot = snapshot_of(random_holdings(seed));
    const auto replayed = decode_snapshot(encode_snapshot(snapshot));
    ASSERT_TRUE(replayed) << replayed.error().message;
    EXPECT_EQ(every_answer(*replayed), every_answer(snapshot)) << "seed " << seed;
  }
}

TEST(ResourceCodec, ManyMrsTakeAboutAByteEachAndNoJsonValues) {
  HoldingsBuilder builder;
  sample::add_mrs(builder, sample::process(7), 0, 50'000);
  const std::string bytes = encode_snapshot(snapshot_of(builder));
  EXPECT_LT(bytes.size(), 55'000U);
  EXPECT_TRUE(parse_json(bytes, {.values = 200}));
}

TEST(ResourceCodec, TheLongestRowsOfAMillionMrsFit) {
  const std::string row = encode_object_rows({{UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT64_MAX}});
  EXPECT_LT(row.size() * 1'000'000, kSnapshotLimits.bytes / 4);
}

TEST(ResourceCodec, DamagedRowsAreRefused) {
  EXPECT_EQ(decode_object_rows("1,0,,;;;9,0,2,3;", 1)->size(), 4U);
  for (const char* rows : {";", "1,1,,;", "1,0,,", "2,0,,;1,0,,;", "1,0,x,;", "1,0,;", "4294967295,0,,;;"}) {
    EXPECT_FALSE(decode_object_rows(rows, 1)) << rows;
  }
}

}  // namespace
}  // namespace verbena
