#include "explain/log/line_prefix.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "explain/log/words.hpp"

namespace verbena::explain {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

// A launcher's time comes first and names its zone. The library's own, after it, may not.
bool take_stamp(LinePrefix& prefix, std::string_view& text) {
  const auto time = take_time(text);
  if (time && (!prefix.time || (!prefix.time->has_zone && time->has_zone))) prefix.time = time;
  return time.has_value();
}

// NCCL's "HOST:PID:TID", Open MPI's "HOST:PID" and UCX's "HOST:PID  :0".
bool read_process(Speaker& speaker, std::string_view text) {
  const std::string_view name = leading_name(text);
  if (name.empty() || name == "libfabric" || !text.substr(name.size()).starts_with(':')) return false;
  const auto pid = leading_number(text.substr(name.size() + 1));
  // Not a source file with its line, nor a time of day.
  for (const std::string_view ending : {".c", ".cc", ".cpp", ".cu", ".h", ".py"}) {
    if (name.ends_with(ending)) return false;
  }
  if (!pid || parse_uint(name).value_or(UINT64_MAX) < 24) return false;
  speaker.host = short_host(name);
  speaker.pid = pid;
  return true;
}

void read_bracket(LinePrefix& prefix, std::string_view inside) {
  Speaker& speaker = prefix.speaker;
  if (take_stamp(prefix, inside)) return;
  if (inside.starts_with("rank") || inside.starts_with("Rank ")) {
    if (const auto rank = leading_number(trim(inside.substr(4)))) speaker.rank = rank;
  } else if (inside.starts_with("pod/")) {
    speaker.host = short_host(leading_name(inside.substr(4)));
  } else {
    read_process(speaker, inside);
  }
}

// Each of these takes one kind of prefix from the start of `text`, if it is there.

bool take_bracket(LinePrefix& prefix, std::string_view& text) {
  const std::size_t end = text.starts_with('[') ? text.substr(0, 300).find(']') : kNowhere;
  if (end == kNowhere) return false;
  const std::string_view inside = text.substr(1, end - 1);
  text.remove_prefix(end + 1);
  // mpirun's --tag-output: "[1,7]<stdout>:".
  if (text.starts_with("<stdout>") || text.starts_with("<stderr>")) {
    prefix.speaker.task = number_after(inside, {","});
    text.remove_prefix(8);
  } else {
    read_bracket(prefix, inside);
  }
  if (text.starts_with(':')) text.remove_prefix(1);
  return true;
}

// "(Worker pid=6120, ip=192.0.2.26)"
bool take_ray(LinePrefix& prefix, std::string_view& text) {
  const std::size_t end = text.starts_with('(') ? text.substr(0, 300).find(')') : kNowhere;
  if (end == kNowhere || !mentions(text.substr(0, end), "pid=")) return false;
  prefix.speaker.pid = number_after(text.substr(0, end), {"pid="});
  if (auto address = address_after(text.substr(0, end), {"ip="}); !address.empty())
    prefix.speaker.address = std::move(address);
  text.remove_prefix(end + 1);
  return true;
}

// srun's "67: ", pdsh's "gpu017: ", and NCCL's "gpu017:4100:4300 [3]".
bool take_label(LinePrefix& prefix, std::string_view& text) {
  const std::string_view name = leading_name(text);
  const std::string_view rest = text.substr(name.size());
  if (name.empty() || !rest.starts_with(':')) return false;
  if (rest.starts_with(": ")) {
    if (parse_uint(name)) {
      prefix.speaker.task = leading_number(name);
    } else if (name.find_first_of("0123456789") != kNowhere && name == to_lower(name) &&
               !mentions(name, "_") && !name.starts_with("c10")) {
      prefix.speaker.host = short_host(name);
    } else {
      return false;
    }
    text = rest.substr(1);
    return true;
  }
  const std::size_t end = rest.find(' ');
  if (end == kNowhere || std::ranges::count(rest.substr(0, end), ':') != 2 ||
      !rest.substr(end).starts_with(" [") || !read_process(prefix.speaker, text)) {
    return false;
  }
  text = rest.substr(end);
  return true;
}

// A container runtime's mark, after its time.
bool take_stream_name(LinePrefix& /*prefix*/, std::string_view& text) {
  if (!text.starts_with("stdout F ") && !text.starts_with("stderr F ")) return false;
  text.remove_prefix(9);
  return true;
}

// vLLM's "ERROR 01-31 03:12:00 [core.py:1]".
bool take_level(LinePrefix& /*prefix*/, std::string_view& text) {
  const std::size_t end = text.starts_with("ERROR ") ? text.substr(0, 32).find(" [") : kNowhere;
  if (end != kNowhere) text.remove_prefix(end);
  return end != kNowhere;
}

// Behind a prefix of no known form, NCCL's own is still found: back from "NCCL" to " [3]", and the word
// before.
void find_nccl_process(Speaker& speaker, std::string_view text) {
  const std::size_t library = text.find(" NCCL ");
  const std::size_t end = library == kNowhere ? kNowhere : text.rfind(" [", library);
  if (end == kNowhere) return;
  std::string_view word = text.substr(0, end);
  word.remove_prefix(word.find_last_of(" \t\"]|>") + 1);
  if (std::ranges::count(word, ':') == 2) read_process(speaker, word);
}

// HCCL, Slurm and vLLM put a word before their time.
void find_stamp(LinePrefix& prefix, std::string_view text) {
  text = text.substr(0, 160);
  for (std::size_t place = text.find("20"); place != kNowhere; place = text.find("20", place + 1)) {
    std::string_view rest = text.substr(place);
    if (rest.size() > 4 && rest[4] == '-' && take_stamp(prefix, rest)) return;
  }
}

}  // namespace

LinePrefix parse_prefix(std::string_view line) {
  constexpr int kMostPrefixes = 12;
  LinePrefix prefix;
  for (int count = 0; count < kMostPrefixes; ++count) {
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    if (!take_bracket(prefix, line) && !take_stamp(prefix, line) && !take_label(prefix, line) &&
        !take_ray(prefix, line) && !take_stream_name(prefix, line) && !take_level(prefix, line)) {
      break;
    }
  }
  prefix.message = line;
  if (prefix.speaker.host.empty()) find_nccl_process(prefix.speaker, line);
  if (!prefix.time) find_stamp(prefix, line);
  return prefix;
}

}  // namespace verbena::explain
