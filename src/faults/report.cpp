#include "faults/report.hpp"

#include <fmt/core.h>

namespace verbena::checks {
namespace {

std::string remedy_for_unknown(const Error& reason) {
  switch (reason.cause) {
    case Cause::denied: return "Run the check as root.";
    case Cause::timed_out:
      return "Look in `dmesg` for driver or firmware errors. If the device is only slow, raise --timeout.";
    case Cause::gone: return "The device went away while it was read: see `dmesg`, and check again.";
    default: return "See `verbena status --verbose` for what could be read, and `dmesg`.";
  }
}

}  // namespace

Outcome passed(std::string observed, std::string expected) {
  return {CheckStatus::pass, std::move(observed), std::move(expected)};
}

Outcome warned(std::string observed, std::string expected, std::string remedy) {
  return {CheckStatus::warn, std::move(observed), std::move(expected), std::move(remedy)};
}

Outcome failed(std::string observed, std::string expected, std::string remedy) {
  return {CheckStatus::fail, std::move(observed), std::move(expected), std::move(remedy)};
}

Outcome skipped(std::string why) { return {CheckStatus::skip, std::move(why)}; }

Outcome undecided(const Error& reason, std::string expected) {
  return {CheckStatus::unknown, reason.text(), std::move(expected), remedy_for_unknown(reason)};
}

Outcome undecided_but_required(const Error& reason, std::string expected) {
  Outcome outcome = undecided(reason, std::move(expected));
  outcome.required = true;
  return outcome;
}

Outcome unread(const Error& reason, std::string_view what, std::string expected) {
  if (reason.cause != Cause::unsupported && reason.cause != Cause::not_read) {
    return undecided(reason, std::move(expected));
  }
  return skipped(fmt::format("this source does not give {}", what));
}

void Report::add(std::string subject, Outcome outcome, std::string device) {
  empty_ = false;
  findings_.push_back({.id = std::string(id_),
                       .subject = std::move(subject),
                       .status = outcome.status,
                       .observed = std::move(outcome.observed),
                       .expected = std::move(outcome.expected),
                       .remedy = std::move(outcome.remedy),
                       .device = std::move(device),
                       .required = outcome.required});
}

bool Report::if_link_layer_unread(const PortView& view) {
  const Reading<LinkLayer>& layer = view.port.link_layer;
  if (layer.failed()) add(view, undecided(layer.error(), "a known link layer"));
  return layer.failed();
}

void Report::if_empty(std::string why) {
  if (empty_) add(kNode, skipped(std::move(why)));
}

}  // namespace verbena::checks
