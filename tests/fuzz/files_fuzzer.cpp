// Feeds any bytes to the parsers of the file messages, and gives the deliveries that pass to a server's
// folder.
#include <cstdint>
#include <cstdlib>
#include <filesystem>

#include "probe/files/arrivals.hpp"

namespace verbena::probe::files {
namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

template <class Record>
void check_record(Bytes bytes) {
  if (const auto record = parse_record<Record>(bytes))
    require(transfer::encode(*record) == transfer::text_of(bytes));
}

// Entries may have any mode.
void remove_tree(const std::filesystem::path& path) {
  if (std::filesystem::is_directory(std::filesystem::symlink_status(path))) {
    std::filesystem::permissions(path, std::filesystem::perms::owner_all);
    for (const auto& entry : std::filesystem::directory_iterator(path)) remove_tree(entry);
  }
  std::filesystem::remove(path);
}

// A link leads to `outside` whatever its target was, so that following one shows there and harms nothing.
void deliver(std::vector<Unpacked> messages, const std::string& inside, const std::string& outside) {
  PartsInUse in_use;
  Intake intake{{in_use, std::make_shared<Pulse>(Duration::max(), Duration::max()), true}};
  Arrivals arrivals(intake, Folder::open_top(inside).value(), 16);
  for (Unpacked& message : messages) {
    if (!arrivals.take(message)) return;
    if (std::optional<Offers>& offers = message.delivery.offers) {
      for (Entry& entry : offers->entries) {
        if (entry.kind == Kind::link)
          entry.target = entry.target.size() % 2 == 0 ? outside : outside + "/new";
        entry.disk_bytes = 0;
      }
      if (!arrivals.offer(std::move(*offers))) return;
    }
    arrivals.store_batch();
  }
}

// The input is tried as one message, and as messages that each follow a byte with their length.
void fuzz_all(Bytes bytes) {
  check_record<Greeting>(bytes);
  check_record<Terms>(bytes);
  check_record<Report>(bytes);
  check_record<Delivery>(bytes);
  static_cast<void>(unpack(bytes));
  std::vector<Unpacked> messages;
  while (!bytes.empty()) {
    const Bytes message = bytes.subspan(1, std::min(static_cast<std::size_t>(bytes[0]), bytes.size() - 1));
    bytes = bytes.subspan(1 + message.size());
    if (auto unpacked = unpack(message)) messages.push_back(std::move(*unpacked));
  }
  if (messages.empty()) return;
  std::string home = "/dev/shm/verbena-fuzz-XXXXXX";
  require(mkdtemp(home.data()) != nullptr);
  for (const char* name : {"/in", "/out"}) std::filesystem::create_directory(home + name);
  deliver(std::move(messages), home + "/in", home + "/out");
  remove_tree(home + "/in");
  require(rmdir((home + "/out").c_str()) == 0 && rmdir(home.c_str()) == 0);
}

}  // namespace
}  // namespace verbena::probe::files

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  verbena::probe::files::fuzz_all(std::as_bytes(std::span(data, size)));
  return 0;
}
