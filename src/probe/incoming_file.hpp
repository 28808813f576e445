#pragma once

#include "os/fd.hpp"
#include "probe/service.hpp"

namespace verbena::probe {

// A name must be one plain part of a path. Failures are invalid input.
Result<> check_file_name(std::string_view name);

// A file that has no name in its folder until it is whole and synced, and leaves nothing if it never is.
class IncomingFile {
 public:
  // Fails at once if the name is taken, or a file of the offered size does not fit.
  static Result<std::unique_ptr<IncomingFile>> create(int folder, FileOffer offer);
  IncomingFile(const IncomingFile&) = delete;
  IncomingFile& operator=(const IncomingFile&) = delete;
  ~IncomingFile();

  Result<> append(Bytes bytes);
  Result<> commit();

 private:
  IncomingFile(int folder, FileOffer offer) : folder_(folder), offer_(std::move(offer)) {}
  Result<> open_unnamed();
  Result<> write_back();
  Result<> link_as(const std::string& name);
  Result<> publish();

  int folder_;
  FileOffer offer_;
  Fd file_;
  std::string temporary_name_;  // where the file system has no files without a name
  std::uint64_t written_bytes_ = 0;
  std::uint64_t written_back_bytes_ = 0;
};

// The server's end of send_file. Gives the size of the file.
Result<std::uint64_t> receive_file(Connection& connection, int folder, const FileOffer& offer);

}  // namespace verbena::probe
