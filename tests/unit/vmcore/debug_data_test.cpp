// Debug data that the host's compiler, linker, objcopy and dwz make.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "derive/resources/accounting.hpp"
#include "os/files.hpp"
#include "os/subprocess.hpp"
#include "unit/vmcore/fake_kernel.hpp"
#include "vmcore/debug_search.hpp"

namespace verbena::vmcore::fake {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr std::string_view kModuleSource = R"(
typedef unsigned long long u64;
enum rdma_restrack_type { RDMA_RESTRACK_PD, RDMA_RESTRACK_MR = 200 };
struct ib_device {
  char name[64];
  union { u64 guid; struct { int low; const volatile int high; }; };
  unsigned is_switch : 1, kverbs : 3;
  u64 marks[3][2];
  struct xarray* declared;
  struct ib_mr* declared_too;
  enum rdma_restrack_type type;
  char flexible[];
} device;
const char info[] __attribute__((section(".modinfo"))) = "srcversion=AB12\0vermagic=1.2-test SMP";
)";

// kLayouts as C.
std::string fake_kernel_source() {
  std::string source = "enum { RDMA_RESTRACK_MR = 1, RDMA_RESTRACK_MAX } kinds;\n";
  for (const std::string_view line : split_lines(kLayouts)) {
    const auto words = split_words(line);
    source += fmt::format("struct {} {{", words[0]);
    for (std::size_t i = 1; i < words.size(); ++i) {
      const std::size_t mark = std::min(words[i].find_first_of(":*#"), words[i].size());
      const std::string_view name = words[i].substr(0, mark);
      const std::string_view rest = words[i].substr(mark);
      if (rest.empty()) {
        source += fmt::format("long {};", name);
      } else if (rest.starts_with('#')) {
        source += fmt::format("long {}[{}];", name, rest.substr(1));
      } else {
        source += fmt::format("{} {} {}{};", rest == "*char" ? "" : "struct", rest.substr(1),
                              rest.starts_with('*') ? "*" : "", name);
      }
    }
    source += fmt::format("}} a_{};\n", words[0]);
  }
  return source;
}

class DebugData : public testing::Test {
 protected:
  DebugData() { EXPECT_NE(mkdtemp(folder.data()), nullptr); }
  ~DebugData() override { std::filesystem::remove_all(folder); }

  void shell(const std::string& script) const {
    const auto done =
        run_subprocess({"/bin/sh", {"-ec", "cd \"$0\"; " + script, folder}, std::chrono::minutes(2)});
    ASSERT_TRUE(done) << done.error().message;
    EXPECT_EQ(done->exit_status, 0) << script << "\n" << done->err;
  }

  // Makes ib_core.ko, with the build id 0a1b2c3d.
  void compile(const std::string& flags = "-g", std::string_view source = kModuleSource) const {
    ASSERT_TRUE(write_file_atomically(folder + "/a.c", source));
    shell("cc -c a.c " + flags + "; ld -r --build-id=0x0a1b2c3d a.o -o ib_core.ko");
  }

  Result<DebugFile> find(const std::string& path) const {
    return find_debug_data(build, {folder + "/" + path});
  }
  std::string refusal(const std::string& path) const {
    const auto file = find(path);
    return file ? "accepted" : file.error().message;
  }

  void expect_layouts(const std::string& path) const {
    SCOPED_TRACE(path);
    auto file = find(path);
    ASSERT_TRUE(file) << file.error().message;
    const Types kernel = Types::from_btf(make_btf()).value();
    const Types types = Types::from_dwarf(std::move(*file), &kernel);
    const TypeId device = types.find_struct("ib_device").value();
    const auto member = [&](const char* name) { return types.member(device, name).value(); };
    EXPECT_EQ(types.array(member("name").type).value().length, 64U);
    EXPECT_EQ(member("high").bit_offset, 68U * 8);
    EXPECT_EQ(types.size(member("high").type), 4U);
    EXPECT_EQ(std::pair(member("kverbs").bit_offset, member("kverbs").bits), std::pair(72UL * 8 + 1, 3U));
    EXPECT_EQ(types.size(member("marks").type), 48U);
    EXPECT_EQ(types.size(member("flexible").type), 0U);
    EXPECT_EQ(types.enumerator("RDMA_RESTRACK_MR"), 200U);
    // The kernel has both structs, but its idea of an RDMA one need not be the module's.
    EXPECT_EQ(types.member(types.pointee(member("declared").type).value(), "xa_head").value().bit_offset,
              64U);
    EXPECT_THAT(types.member(types.pointee(member("declared_too").type).value(), "length").error().message,
                HasSubstr("has no ib_mr.length"));
  }

  std::string folder = testing::TempDir() + "verbena-debug-XXXXXX";
  Build build{.name = "ib_core", .release = "1.2-test", .build_id = "0a1b2c3d"};
};

TEST_F(DebugData, EachVersionOfDwarf) {
  for (const char* flags : {"-gdwarf-2", "-gdwarf-4", "-gdwarf-5"}) {
    compile(flags);
    expect_layouts("ib_core.ko");
  }
}

TEST_F(DebugData, SeparateAndCompressedFiles) {
  compile();
  shell(
      "objcopy --only-keep-debug ib_core.ko ib_core.ko.debug; xz -k ib_core.ko; gzip -k ib_core.ko;"
      "objcopy --compress-debug-sections=zlib ib_core.ko sections;"
      "objcopy --compress-debug-sections=zlib-gnu ib_core.ko old-sections");
  for (const char* name :
       {"ib_core.ko.debug", "ib_core.ko.xz", "ib_core.ko.gz", "sections", "old-sections"}) {
    expect_layouts(name);
  }
}

TEST_F(DebugData, AFolderIsSearchedByNameAndByBuildId) {
  compile();
  shell(
      "mkdir -p named/a named/b/c linked/usr/lib/debug/.build-id/0a; ln -s .. named/loop; mkfifo "
      "named/ib_core.ko;"
      "ld -r --build-id=0xffff a.o -o named/a/ib_core.ko; cp ib_core.ko "
      "named/b/c/ib-core.ko-1.2.x86_64.debug;"
      "ln -s \"$PWD/ib_core.ko\" linked/usr/lib/debug/.build-id/0a/1b2c3d.debug;"
      "deep=deep/1/2/3/4/5/6/7/8/9/10/11/12/13/14/15/16/17; mkdir -p $deep; cp ib_core.ko $deep");
  expect_layouts("named");
  expect_layouts("linked");
  EXPECT_THAT(refusal("deep"), HasSubstr("more than 16 deep"));
}

TEST_F(DebugData, TypesThatDwzMovedToASharedFile) {
  compile("-g -fPIC");
  shell(
      "mkdir -p tree/.dwz tree/lib; ld -shared --build-id=0x0a1b2c3d a.o -o tree/lib/ib_core.ko; ld -shared "
      "a.o -o other;"
      "dwz -m tree/.dwz/common -M /nowhere/.dwz/common tree/lib/ib_core.ko other");
  expect_layouts("tree");
  EXPECT_THAT(refusal("tree/lib"), HasSubstr("part of its debug data is in /nowhere/.dwz/common"));
}

TEST_F(DebugData, AnotherBuildIsRefused) {
  compile();
  build.srcversion = "AB12";
  build.build_id = "0a1b2c3e";
  EXPECT_THAT(refusal(""), HasSubstr("ib_core.ko: it is of another build, with build id 0a1b2c3d"));
  build.build_id = "";
  expect_layouts("");
  build.release = "1.2";
  EXPECT_THAT(refusal(""), HasSubstr("another build, with vermagic 1.2-test"));
  build.srcversion = "AB13";
  EXPECT_THAT(refusal(""), HasSubstr("another build, with srcversion AB12"));
  build.srcversion = "";
  EXPECT_THAT(refusal(""), HasSubstr("no build id or srcversion to check it against"));
}

TEST_F(DebugData, UnusableFilesAreNamedWithTheCause) {
  compile();
  shell(
      "objcopy -g ib_core.ko stripped; head -c 900 ib_core.ko >cut; gzip <a.c >packed; mkfifo pipe;"
      "echo '!<arch>' >a.deb");
  for (const auto& [name, cause] : {std::pair("stripped", "stripped of its debug data"),
                                    {"cut", "damaged"},
                                    {"packed", "try `gzip -d`"},
                                    {"pipe", "not a regular file"},
                                    {"a.deb", "dpkg-deb -x"},
                                    {"a.c", "not an ELF file"}}) {
    EXPECT_THAT(refusal(name), AllOf(HasSubstr(name + std::string(": ")), HasSubstr(cause)));
  }
}

TEST_F(DebugData, DamagedDwarfGivesErrorsAndNoCrash) {
  compile();
  const std::string whole = read_file(folder + "/ib_core.ko", kMiB).value();
  std::mt19937_64 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test must repeat.
  unsigned spoiled = 0;
  for (int round = 0; round < 200; ++round) {
    std::string bytes = whole;
    for (int change = 0; change < 8; ++change) bytes[random() % bytes.size()] = static_cast<char>(random());
    std::ofstream(folder + "/damaged") << bytes;
    auto file = find("damaged");
    if (!file) continue;
    const Types types = Types::from_dwarf(std::move(*file));
    const auto marks = types.member(types.find_struct("ib_device").value_or(0), "marks");
    if (!marks || types.size(marks->type) != 48U) ++spoiled;
  }
  EXPECT_GT(spoiled, 0U) << "the damage never reached the types";
}

TEST_F(DebugData, WithoutItTheMessageSaysWhatToFetch) {
  build.version = "24.10";
  build.release = "4.18.0-553.el8_10.x86_64";
  EXPECT_THAT(refusal(""),
              AllOf(HasSubstr("ib_core (version 24.10, build id 0a1b2c3d) of Linux 4.18.0-553.el8_10.x86_64"),
                    HasSubstr("kernel-debuginfo-4.18.0-553.el8_10.x86_64"), HasSubstr("--debug-data PATH")));
  build.out_of_tree = true;
  EXPECT_THAT(refusal(""), AllOf(HasSubstr("mlnx-ofa_kernel-debuginfo"), HasSubstr("unstripped ib_core.ko")));
}

TEST_F(DebugData, AKernelWithoutBtfOrSymbolsIsWalkedWithItsVmlinux) {
  constexpr Address kRandomisation = 0x200000;
  FakeKernel dumped(130);
  Memory memory(dumped.image.reader());
  const Symbols symbols = decode_kallsyms(memory, dumped.image.info).value();
  std::string link = "ld --build-id=0x0a1b2c3d -e 0 a.o -o vmlinux-1.2";
  for (const char* name : {"_stext", "init_task", "devices", "rdma_nets_rwsem"}) {
    link +=
        fmt::format(" --defsym {}={:#x}", name, symbols.find(name, dumped.device).value() - kRandomisation);
  }
  compile("-g", fake_kernel_source());
  shell(link);
  dumped.image.write(dumped.image.info.symbol("kallsyms_num_syms").value(), "many");
  dumped.image.info.values["BUILD-ID"] = build.build_id;
  EXPECT_THAT(snapshot_of(dumped.image).error().message,
              AllOf(HasSubstr("vmlinux (build id 0a1b2c3d)"), HasSubstr("--kallsyms FILE")));
  const auto kernel = Kernel::open(dumped.image.reader(), dumped.image.info, {.debug_data = {folder}});
  ASSERT_TRUE(kernel) << kernel.error().message;
  const DeviceAccount device = account(snapshot_of_kernel(**kernel, {}).value()).devices.at(0);
  EXPECT_TRUE(device.listed->mr_bytes.is(13000U));
  EXPECT_EQ(device.owners.at(0).owner.label(), "ab (42)");
}

}  // namespace
}  // namespace verbena::vmcore::fake
