#include "base/error.hpp"

#include <cerrno>
#include <system_error>

#include "base/enum_names.hpp"

namespace verbena {
namespace {

constexpr EnumNames<Cause, 8> kCauseNames{
    {"not_read", "unsupported", "denied", "gone", "timed_out", "malformed", "failed", "invalid_input"}};

Cause cause_of_errno(int errno_value) {
  switch (errno_value) {
    case ENOENT:
    case ENOTDIR:
    case ENOSYS:
    case EOPNOTSUPP:
    case EAFNOSUPPORT:
    case EPROTONOSUPPORT: return Cause::unsupported;
    case EACCES:
    case EPERM: return Cause::denied;
    case ENODEV:
    case ENXIO:
    case ESRCH: return Cause::gone;
    case ETIMEDOUT: return Cause::timed_out;
    default: return Cause::failed;
  }
}

}  // namespace

std::string_view to_string(Cause cause) { return kCauseNames.name(cause); }
std::optional<Cause> parse_cause(std::string_view name) { return kCauseNames.parse(name); }

std::string Error::text() const {
  if (!message.empty()) return message;
  std::string words(to_string(cause));
  std::replace(words.begin(), words.end(), '_', ' ');
  return words;
}

Error Error::within(std::string_view subject) const {
  return {cause, std::string(subject) + ": " + text(), errno_value};
}

Error errno_error(int errno_value, std::string_view subject) {
  return Error{cause_of_errno(errno_value), std::generic_category().message(errno_value), errno_value}.within(
      subject);
}

Failure fail_errno(std::string_view subject) { return fail(errno_error(errno, subject)); }

}  // namespace verbena
