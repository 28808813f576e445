#include <gmock/gmock.h>

#include <filesystem>
#include <random>

#include "os/files.hpp"
#include "probe/files/arrivals.hpp"
#include "probe/files/uplink.hpp"

namespace verbena::probe::files {
namespace {

using testing::HasSubstr;

Result<Unpacked> packed_and_unpacked(const Delivery& delivery, std::size_t content_bytes = 0) {
  return unpack(pack(message_buffer(), content_bytes, delivery));
}

TEST(FileMessages, NoNameLeadsOutOfItsFolder) {
  const auto offer = [](const std::string& name, std::uint16_t depth) {
    return packed_and_unpacked({Offers{.entries = {{.depth = depth, .name = name}}}}).has_value();
  };
  for (const std::string& name : {std::string("../out"), std::string("/etc"), std::string("a/b"),
                                  std::string(".."), std::string("."), std::string(), std::string("a\0b", 3),
                                  std::string(256, 'x'), std::string(kPartPrefix) + std::string(32, 'f')})
    EXPECT_FALSE(offer(name, 0) || offer(name, 1)) << name;
  EXPECT_TRUE(offer("...", 0) && offer("a\nb", 1) && offer("deep", kMostDepth));
  EXPECT_FALSE(offer("a\nb", 0) || offer("deep", kMostDepth + 1));
}

TEST(FileMessages, PiecesDescribeExactlyTheContent) {
  const Delivery two{.pieces = {{.size_bytes = 3}, {.offset = 3, .size_bytes = 4}}};
  EXPECT_EQ(packed_and_unpacked(two, 7).value().content.size(), 7U);
  EXPECT_FALSE(packed_and_unpacked(two, 6) || packed_and_unpacked(two, 8));
  EXPECT_FALSE(packed_and_unpacked({.pieces = {{.offset = INT64_MAX, .size_bytes = 1}}}, 1));
  EXPECT_FALSE(packed_and_unpacked({.pieces = {{.type = Piece::Type::check, .size_bytes = 1}}}));
}

TEST(Coverage, AgreesWithAMapOfEveryByte) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): every run tries the same cases.
  for (int round = 0; round < 200; ++round) {
    Coverage coverage;
    std::string bytes(40, '.');
    while (bytes.find('.') != std::string::npos) {
      ASSERT_FALSE(coverage.is_exactly(bytes.size()));
      const std::size_t begin = random() % bytes.size();
      const std::size_t size = std::min<std::size_t>(1 + random() % 5, bytes.size() - begin);
      const bool is_new = bytes.find('x', begin) >= begin + size;
      ASSERT_EQ(coverage.add({begin, begin + size}), is_new);
      if (is_new) bytes.replace(begin, size, size, 'x');
    }
    ASSERT_TRUE(coverage.is_exactly(bytes.size()));
  }
}

TEST(Traffic, SharesAreScaledToTheirTotal) {
  std::array<std::uint64_t, 3> shares{UINT64_MAX / 4, 0, UINT64_MAX / 2};
  scale_to(1000, {shares.data(), &shares[1], &shares[2]});
  EXPECT_THAT(shares, testing::ElementsAre(333, 0, 667));
}

bool opens(const Seal& seal, std::uint64_t number, std::vector<std::byte> sealed) {
  const Result<Bytes> opened = seal.open(number, sealed);
  return opened && transfer::text_of(*opened) == "a message";
}

TEST(Seal, OpensOnlyWhatWasSealedForThatPlace) {
  for (const Cipher cipher : {Cipher::none, Cipher::chacha20_poly1305, Cipher::aes256_gcm}) {
    const KeyExchange client;
    const KeyExchange server;
    const Greeting up = client.greeting(bit_of(cipher), {});
    const Greeting down = server.greeting(bit_of(cipher), {});
    const Secrets secrets = server.finish("key", up, down).value();
    std::vector<std::byte> sealed(9 + kTagBytes);
    client.finish("key", up, down).value().to_server.seal(7, transfer::bytes_of("a message"), sealed.data());

    EXPECT_TRUE(opens(secrets.to_server, 7, sealed));
    EXPECT_EQ(transfer::text_of(sealed).starts_with("a message"), cipher == Cipher::none);
    EXPECT_FALSE(opens(secrets.to_server, 8, sealed) || opens(secrets.to_client, 7, sealed));
    EXPECT_FALSE(opens(server.finish("other key", up, down).value().to_server, 7, sealed));
    const Greeting edited = client.greeting(~0U, {});
    EXPECT_FALSE(opens(server.finish("key", edited, down).value().to_server, 7, sealed));
    for (std::size_t i = 0; i < sealed.size(); ++i) {
      std::vector<std::byte> changed = sealed;
      changed[i] ^= std::byte{1};
      EXPECT_FALSE(secrets.to_server.open(7, changed) ||
                   secrets.to_server.open(7, std::span(changed).first(i)));
    }
  }
}

class ArrivalsTest : public testing::Test {
 protected:
  ~ArrivalsTest() override { std::filesystem::remove_all(path_); }

  static std::string make_folder() {
    std::string path = testing::TempDir() + "verbena-files-XXXXXX";
    return mkdtemp(path.data()) != nullptr ? path : "";
  }
  Result<> take(const Piece& piece, std::string_view content = {}) {
    return arrivals_.take({{.pieces = {piece}}, transfer::bytes_of(content)});
  }

  std::string path_ = make_folder();
  PartsInUse in_use_;
  Intake intake_{{in_use_, std::make_shared<Pulse>(Duration::max(), Duration::max())}};
  Arrivals arrivals_{intake_, Folder::open_top(path_).value(), 100};
};

TEST_F(ArrivalsTest, AFileIsVisibleOnlyOnceEveryPieceHasComeInAnyOrder) {
  std::array<std::size_t, 4> order{0, 1, 2, 3};
  std::uint64_t file = 0;
  do {
    const std::string name = std::to_string(file);
    ASSERT_TRUE(arrivals_.offer({.entries = {{.name = name, .mode = 0600, .size_bytes = 6}}}));
    const std::array<std::pair<Piece, std::string_view>, 4> pieces{
        {{{Piece::Type::data, file, false, 0, 2}, "ab"},
         {{Piece::Type::data, file, false, 2, 1}, "c"},
         {{Piece::Type::hole, file, false, 3, 3}, ""},
         {{Piece::Type::end, file, false, 6}, ""}}};
    for (const std::size_t turn : order) {
      ASSERT_FALSE(std::filesystem::exists(path_ + "/" + name));
      ASSERT_TRUE(take(pieces[turn].first, pieces[turn].second));
      arrivals_.store_batch();
    }
    EXPECT_EQ(read_file(path_ + "/" + name, 10).value(), std::string("abc\0\0\0", 6));
    ++file;
  } while (std::ranges::next_permutation(order).found);
}

TEST_F(ArrivalsTest, PiecesThatBreakARuleStoreNothing) {
  ASSERT_TRUE(arrivals_.offer({.entries = {{.name = "file", .size_bytes = 4}}}));
  ASSERT_TRUE(take({.size_bytes = 2}, "ab"));
  EXPECT_THAT(take({.offset = 1, .size_bytes = 2}, "xy").error().message, HasSubstr("overlap"));
  EXPECT_THAT(take({.offset = 3, .size_bytes = 2}, "xy").error().message, HasSubstr("does not fit"));
  EXPECT_THAT(take({.type = Piece::Type::end, .offset = 2}).error().message, HasSubstr("does not fit"));
  EXPECT_THAT(take({.file = 1}).error().message, HasSubstr("of no file"));
  EXPECT_TRUE(take({.type = Piece::Type::withdraw}));
  EXPECT_TRUE(std::filesystem::is_empty(path_));
}

TEST_F(ArrivalsTest, ALinkThatWasJustSentIsNoWayOut) {
  std::filesystem::create_directory(path_ + "/elsewhere");
  const Entry link{.kind = Kind::link, .name = "door", .target = "elsewhere"};
  const Entry folder{.kind = Kind::folder, .name = "door", .mode = 0700};
  const Entry inner{.kind = Kind::folder, .depth = 1, .name = "inner", .mode = 0700};
  EXPECT_THAT(arrivals_.offer({.entries = {link, inner}}).error().message, HasSubstr("in no folder"));
  EXPECT_TRUE(arrivals_.offer({.entries = {folder, inner}}));
  EXPECT_TRUE(arrivals_.offer({.entries = {folder, inner}, .overwrite = true, .last = true}));
  EXPECT_TRUE(std::filesystem::is_empty(path_ + "/elsewhere"));
  EXPECT_TRUE(std::filesystem::exists(path_ + "/door/inner"));
}

}  // namespace
}  // namespace verbena::probe::files
