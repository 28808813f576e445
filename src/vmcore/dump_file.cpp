#include "vmcore/dump_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <libkdumpfile/kdumpfile.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>
#include <memory>

#include "os/fd.hpp"
#include "vmcore/dump_format.hpp"
#include "vmcore/flattened_dump.hpp"
#include "vmcore/kept_pages.hpp"

namespace verbena::vmcore {
namespace {

struct OpenDump {
  Fd file;
  Fd unflattened;
  std::unique_ptr<kdump_ctx_t, void (*)(kdump_ctx_t*)> context{kdump_new(), kdump_free};
  std::optional<KeptPages> kept_pages;

  std::string last_error() const {
    const char* message = kdump_get_err(context.get());
    return message != nullptr ? message : "no reason given";
  }

  Result<> check(kdump_status status) const {
    if (status == KDUMP_OK) return {};
    return invalid("the dump is damaged, or libkdumpfile does not know its kind: " + last_error());
  }

  Result<std::string> read_block(Address block) const {
    std::string bytes(Memory::kBlockBytes, '\0');
    std::size_t count = bytes.size();
    const kdump_status status = kept_pages && !kept_pages->contains(block)
                                    ? KDUMP_ERR_NODATA
                                    : kdump_read(context.get(), KDUMP_KVADDR, block, bytes.data(), &count);
    if (status == KDUMP_OK) return bytes;
    const bool absent = status == KDUMP_ERR_NODATA || status == KDUMP_ERR_ADDRXLAT;
    return fail(Cause::gone, fmt::format("the page at {:#x} {}", block,
                                         absent ? "is not in the dump" : "cannot be read: " + last_error()));
  }

  Result<VmcoreInfo> read_info() const {
    char* raw = nullptr;
    if (kdump_vmcoreinfo_raw(context.get(), &raw) != KDUMP_OK) {
      return invalid(
          "not a kernel's crash dump, or one without VMCOREINFO; to dump a virtual machine, give it QEMU's "
          "vmcoreinfo device");
    }
    const std::unique_ptr<char, void (*)(void*)> text(raw, std::free);
    return VmcoreInfo::parse(text.get());
  }
};

WallTime dump_time(const VmcoreInfo& info, const std::string& path, int fd) {
  constexpr std::uint64_t kLatestSeconds = 9'000'000'000;  // what nanoseconds in 63 bits can hold
  struct stat status{};
  if (const auto crashed = parse_uint(info.text("CRASHTIME")); crashed && *crashed < kLatestSeconds) {
    return WallTime(std::chrono::seconds(*crashed));
  }
  if (path.ends_with("/proc/kcore") || fstat(fd, &status) != 0) return wall_now();
  return WallTime(std::chrono::seconds(status.st_mtime));
}

}  // namespace

Result<Dump> open_dump(const std::string& path) {
  const auto dump = std::make_shared<OpenDump>();
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  dump->file.reset(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
  if (!dump->file) {
    const Error error = errno_error(errno, "cannot open it");
    return invalid(error.message +
                   (error.cause == Cause::denied ? "; a dump is usually for root alone" : ""));
  }
  if (is_flattened(dump->file.get())) {
    VERBENA_ASSIGN(dump->unflattened, unflatten(dump->file.get()));
  }
  const int plain = (dump->unflattened ? dump->unflattened : dump->file).get();
  VERBENA_TRY(check_dump_format(plain));
  kdump_ctx_t* context = dump->context.get();
  if (context == nullptr) return fail(Cause::failed, "out of memory");
  // A mapped file that shrinks would end the program with SIGBUS.
  VERBENA_TRY(dump->check(kdump_set_number_attr(context, KDUMP_ATTR_FILE_MMAP_POLICY, KDUMP_MMAP_NEVER)));
  VERBENA_TRY(dump->check(kdump_open_fd(context, plain)));
  VERBENA_TRY(dump->check(kdump_set_string_attr(context, KDUMP_ATTR_OSTYPE, "linux")));
  VERBENA_ASSIGN(const VmcoreInfo info, dump->read_info());
  dump->kept_pages = KeptPages::of(context);
  return Dump{[dump](Address block) { return dump->read_block(block); }, info,
              dump_time(info, path, dump->file.get())};
}

}  // namespace verbena::vmcore
