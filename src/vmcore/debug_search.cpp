#include "vmcore/debug_search.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <functional>
#include <set>

namespace verbena::vmcore {
namespace {

namespace fs = std::filesystem;

constexpr int kDeepestDebugFolder = 16;
constexpr std::size_t kMostDebugFolderEntries = 500'000;
constexpr std::size_t kMostRefusalsTold = 3;
constexpr const char* kSystemDebugFolder = "/usr/lib/debug";

// "ib_core" for ib-core.ko.xz, and for ib_core.ko-5.14.0.x86_64.debug as RPM names it. Else empty.
std::string module_in_name(const fs::path& path) {
  std::string name = path.filename();
  if (name == kKernelProper || name.starts_with("vmlinux-") || name.starts_with("vmlinux.debug")) {
    return kKernelProper;
  }
  const std::size_t end = name.find(".ko");
  name.resize(end == std::string::npos ? 0 : end);
  std::ranges::replace(name, '-', '_');
  return name;
}

std::string build_id_link(const std::string& id) {
  return id.size() > 2 ? fmt::format(".build-id/{}/{}.debug", id.substr(0, 2), id.substr(2)) : "";
}

// srcversion covers only a module's own sources, so the kernel that it was built for must agree too.
Result<> check_same_build(const Build& build, const DebugFile& file) {
  const auto other = [](std::string_view what, const std::string& value) {
    if (value.empty()) return invalid(fmt::format("it has no {} to compare", what));
    return invalid(fmt::format("it is of another build, with {} {}", what, printable(value)));
  };
  if (!build.build_id.empty()) {
    return file.build_id() == build.build_id ? Result<>() : other("build id", file.build_id());
  }
  if (build.srcversion.empty()) return invalid("the dump has no build id or srcversion to check it against");
  const std::string srcversion = file.modinfo("srcversion");
  const std::string vermagic = file.modinfo("vermagic");
  if (srcversion != build.srcversion) return other("srcversion", srcversion);
  return vermagic.starts_with(build.release + " ") ? Result<>() : other("vermagic", vermagic);
}

class DebugSearch {
 public:
  DebugSearch(const Build& build, const std::vector<std::string>& paths) : build_(build), paths_(paths) {}

  std::optional<DebugFile> run() {
    for (const std::string& path : paths_) {
      // A file that was given is tried whatever its name, unless that is another module's.
      if (fs::is_directory(path, ignored_)) {
        try_folder(path);
      } else if (module_in_name(path).empty() || module_in_name(path) == build_.name) {
        try_file(path);
      }
    }
    const fs::path system = kSystemDebugFolder;
    try_if_present(system / build_id_link(build_.build_id));
    // The dump supplies the release, which must not lead to another folder.
    if (build_.release.empty() || build_.release.starts_with('.') || split(build_.release, '/').size() > 1) {
      return std::move(found_);
    }
    if (build_.name == kKernelProper) try_if_present(system / "boot" / ("vmlinux-" + build_.release));
    for (const fs::path& modules :
         {system / "lib/modules", system / "usr/lib/modules", fs::path("/lib/modules")}) {
      if (fs::is_directory(modules / build_.release, ignored_)) try_folder(modules / build_.release);
    }
    return std::move(found_);
  }

  const std::vector<std::string>& refusals() const { return refusals_; }

 private:
  void refuse(const fs::path& path, const std::string& reason) {
    if (refusals_.size() < kMostRefusalsTold) refusals_.push_back(printable(path.string()) + ": " + reason);
  }

  // Links to folders are not followed: /lib/modules has them to whole source trees.
  void each_file(const fs::path& folder, const std::function<bool(const fs::path&)>& visit_until) {
    std::error_code error;
    std::size_t entries = 0;
    bool too_deep = false;
    for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error);
         !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) {
      if (++entries > kMostDebugFolderEntries) {
        refuse(folder, fmt::format("it has more than {} entries", kMostDebugFolderEntries));
        return;
      }
      if (!entry->is_directory(ignored_)) {
        if (visit_until(entry->path())) return;
      } else if (entry.depth() >= kDeepestDebugFolder) {
        entry.disable_recursion_pending();
        too_deep = true;
      }
    }
    if (error) refuse(folder, error.message());
    if (too_deep) refuse(folder, fmt::format("folders more than {} deep were left out", kDeepestDebugFolder));
  }

  void try_folder(const fs::path& folder) {
    const std::string link = build_id_link(build_.build_id);
    try_if_present(folder / link);
    if (found_) return;
    each_file(folder, [&](const fs::path& path) {
      if (module_in_name(path) == build_.name || (!link.empty() && path.native().ends_with(link))) {
        try_if_present(path);
      }
      return found_.has_value();
    });
  }

  void try_if_present(const fs::path& path) {
    if (fs::is_regular_file(path, ignored_)) try_file(path);
  }

  void try_file(const fs::path& path) {
    if (found_) return;
    const fs::path real = fs::canonical(path, ignored_);
    if (!real.empty() && !opened_.insert(real).second) return;
    auto file = DebugFile::open(path);
    const auto loaded = file ? load(*file, real) : fail(file.error());
    if (loaded) {
      found_ = std::move(*file);
    } else {
      refuse(path, loaded.error().text());
    }
  }

  Result<> load(DebugFile& file, const fs::path& real) {
    VERBENA_TRY(check_same_build(build_, file));
    VERBENA_TRY(file.load_dwarf());
    const auto wanted = file.shared_part();
    if (!wanted) return {};
    auto part = find_shared_part(*wanted, real.parent_path());
    if (!part) {
      return invalid(fmt::format("part of its debug data is in {} (build id {}), which was not found",
                                 printable(wanted->path), wanted->build_id));
    }
    if (const auto loaded = part->load_dwarf(); !loaded) return fail(loaded.error().within(part->path()));
    file.attach_shared_part(std::move(*part));
    return {};
  }

  // Its path is where the package installs it, and the package may only have been unpacked.
  std::optional<DebugFile> find_shared_part(const DebugFile::SharedPart& wanted, const fs::path& beside) {
    std::optional<DebugFile> part;
    const auto take = [&](const fs::path& path) {
      auto file = DebugFile::open(path);
      if (file && file->build_id() == wanted.build_id) part = std::move(*file);
      return part.has_value();
    };
    const fs::path name = fs::path(wanted.path).filename();
    if (take(beside / wanted.path) || take(beside / name) ||
        take(fs::path(kSystemDebugFolder) / build_id_link(wanted.build_id))) {
      return part;
    }
    for (const std::string& path : paths_) {
      if (fs::is_directory(path, ignored_)) {
        each_file(path, [&](const fs::path& one) { return one.filename() == name && take(one); });
      } else {
        take(path);
      }
      if (part) break;
    }
    return part;
  }

  const Build& build_;
  const std::vector<std::string>& paths_;
  std::optional<DebugFile> found_;
  std::set<fs::path> opened_;
  std::vector<std::string> refusals_;
  std::error_code ignored_;
};

}  // namespace

Result<> check_debug_paths(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    if (access(path.c_str(), R_OK) != 0) return invalid(errno_error(errno, "--debug-data " + path).message);
  }
  return {};
}

Result<DebugFile> find_debug_data(const Build& build, const std::vector<std::string>& paths) {
  DebugSearch search(build, paths);
  if (auto file = search.run()) return std::move(*file);
  std::string text = "No debug data was found for " + build.description();
  for (const std::string& refusal : search.refusals()) text += ". " + refusal;
  return fail(
      Cause::unsupported,
      fmt::format("{}. Get {}. Install it, or give the file or the unpacked package with --debug-data PATH",
                  text, build.debug_package()));
}

}  // namespace verbena::vmcore
