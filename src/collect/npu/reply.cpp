#include "collect/npu/reply.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace verbena::npu {
namespace {

constexpr std::size_t kMostFields = 512;
constexpr std::size_t kLongestValueBytes = 256;
constexpr std::size_t kLongestComplaintBytes = 400;

// Both "[devid 3] " and "[device 0]" occur.
std::string_view without_device_tag(std::string_view line) {
  const auto end = line.find(']');
  return line.starts_with("[dev") && end != std::string_view::npos ? trim(line.substr(end + 1)) : line;
}

// Some messages have a colon, and so look like a field.
bool starts_a_message(std::string_view key) {
  return key.starts_with("error") || key.starts_with("[error") || key.starts_with("permission") ||
         key.ends_with("failed") || key.ends_with("npu-smi") || key.ends_with("hccn_tool");
}

bool is_prose(std::string_view line) {
  const bool has_letter = std::ranges::any_of(line, [](char c) { return c >= 'a' && c <= 'z'; });
  // Tables are drawn with bars, or have their columns padded.
  return has_letter && !line.starts_with('|') && line.find("   ") == std::string_view::npos;
}

void add_to_complaint(std::string& complaint, std::string_view line) {
  if (line.empty() || complaint.size() >= kLongestComplaintBytes) return;
  if (!complaint.empty()) complaint += ' ';
  complaint += line.substr(0, kLongestComplaintBytes);
}

std::string how_it_ended(const SubprocessOutput& output) {
  if (output.cut) return "more output than the limit";
  if (output.signal_number != 0) return fmt::format("ended by signal {}", output.signal_number);
  if (output.exit_status.value_or(0) != 0) return fmt::format("exit status {}", *output.exit_status);
  return output.out.empty() || output.out.ends_with('\n') ? "" : "the output is cut short";
}

}  // namespace

Reply::Reply(std::string call, SubprocessOutput output) : call_(std::move(call)) {
  const std::string ending = how_it_ended(output);
  finished_ = ending.empty();
  out_ = std::move(output.out);
  std::string complaint;
  for (const std::string_view line : split_lines(output.err)) add_to_complaint(complaint, trim(line));
  const auto pieces = split(out_, '\n');
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    // The stump of a line that follows good ones is no message.
    const bool cut = i + 1 == pieces.size();
    const std::string message = take_line(trim(pieces[i]), cut);
    if (!cut || fields_.empty()) add_to_complaint(complaint, message);
  }
  if (output.cut) complaint.clear();
  complaint_ = to_lower(complaint);
  const bool failed = output.exit_status.value_or(0) != 0;
  if (!complaint.empty()) {
    trouble_ =
        reason(cause_of_complaint(), printable(complaint) + (finished_ || failed ? "" : "; " + ending));
  } else if (!finished_) {
    trouble_ = reason(failed ? Cause::failed : Cause::malformed, ending);
  }
}

// Keeps a field, or gives the line back if it is a message.
std::string Reply::take_line(std::string_view line, bool cut) {
  const std::string_view content = without_device_tag(line);
  const auto colon = content.find(':');
  if (colon == std::string_view::npos) return is_prose(line) ? std::string(line) : "";
  std::string key = to_lower(trim(content.substr(0, colon)));
  const std::string_view value = trim(content.substr(colon + 1));
  if (starts_a_message(key) && !parse_uint(value)) return std::string(line);
  if (fields_.size() < kMostFields && find(key) == nullptr) {
    fields_.push_back({std::move(key), std::string(value.substr(0, kLongestValueBytes)),
                       cut || value.size() > kLongestValueBytes});
  }
  return "";
}

Cause Reply::cause_of_complaint() const {
  if (says("permission")) return Cause::denied;
  if (says("invalid device id") || says("invalid card id")) return Cause::gone;
  if (says("not support") || says("unsupported")) return Cause::unsupported;
  return Cause::failed;
}

bool Reply::is_busy() const {
  return says("is busy") || says("get lock failed") || says("device is occupied");
}

Error Reply::reason(Cause cause, std::string_view message) const {
  return {cause, fmt::format("{}: {}", call_, message)};
}

const Reply::Field* Reply::find(std::string_view key) const {
  const auto found = std::ranges::find(fields_, key, &Field::key);
  return found == fields_.end() ? nullptr : &*found;
}

std::vector<std::string_view> Reply::lines() const {
  auto pieces = split(out_, '\n');
  pieces.pop_back();
  return pieces;
}

Reading<std::string> Reply::word(std::string_view key) const {
  const Field* field = find(key);
  if (field == nullptr) return why_missing(key);
  return field->value;
}

Reading<std::string> Reply::text(std::string_view key) const {
  const Field* field = find(key);
  if (field == nullptr || field->cut) return why_unreadable(key);
  return field->value;
}

Reading<std::uint64_t> Reply::number(std::string_view key) const {
  const auto digits = text(key);
  if (const auto value = digits ? parse_uint(*digits) : std::nullopt) return *value;
  return why_unreadable(key);
}

Error Reply::why_missing(std::string_view what) const {
  const std::string_view start = trim(out_).substr(0, trim(out_).find('\n'));
  // It may be a message that looks like a field.
  if (trouble_ && complaint_.empty() && !start.empty()) {
    return {trouble_->cause, fmt::format("{}; the output starts {}", trouble_->message, quoted_text(start))};
  }
  if (trouble_) return *trouble_;
  if (start.empty()) return reason(Cause::malformed, "no output");
  return reason(Cause::malformed,
                fmt::format("no {} in the output, which starts {}", what, quoted_text(start)));
}

Error Reply::why_unreadable(std::string_view key) const {
  const Field* field = find(key);
  if (field == nullptr) return why_missing(key);
  if (field->cut)
    return reason(Cause::malformed, fmt::format("the output is cut short in {}", printable(key)));
  const std::string value = to_lower(field->value);
  const bool absent = value == "na" || value == "not supported" || value.starts_with("unknown");
  return reason(absent ? Cause::unsupported : Cause::malformed,
                fmt::format("{} is {}", printable(key), quoted_text(field->value)));
}

}  // namespace verbena::npu
