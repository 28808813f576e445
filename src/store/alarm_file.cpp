#include "store/alarm_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>

#include "model/snapshot_schema.hpp"
#include "os/files.hpp"
#include "store/codec.hpp"

namespace verbena {

template <>
struct Schema<AlarmSeverity> {
  static constexpr auto kLast = AlarmSeverity::critical;
};
template <>
struct Schema<AlarmChange> {
  static constexpr auto kLast = AlarmChange::resolved;
};

template <>
struct Schema<AlarmOwner> {
  static void fields(auto& x, auto& field) {
    field("pid", x.pid);
    field("command", x.command);
    field("job", x.job);
    field("module", x.module);
    field("pod", x.pod);
  }
};

template <>
struct Schema<Alarm> {
  static void fields(auto& x, auto& field) {
    field("rule", x.rule);
    field("severity", x.severity);
    field("device", x.device);
    field("device_key", x.device_key);
    field("port", x.port);
    field("detail", x.detail);
    field("owner", x.owner);
    field("summary", x.summary);
    field("remedy", x.remedy);
    field("since", x.since);
    field("first_device", x.first_device);
  }
};

template <>
struct Schema<FiringAlarm> {
  static void fields(auto& x, auto& field) {
    field("alarm", x.alarm);
    field("announced", x.announced);
    field("evidence", x.evidence);
  }
};

template <>
struct Schema<QueuedEvent> {
  static void fields(auto& x, auto& field) {
    field("sequence", x.sequence);
    field("node", x.node);
    field("change", x.event.change);
    field("time", x.event.time);
    field("alarm", x.event.alarm);
  }
};

template <>
struct Schema<AlarmState> {
  static void fields(auto& x, auto& field) {
    field("firing", x.memory.firing);
    field("devices", x.memory.devices);
    field("last_sequence", x.last_sequence);
    field("queue", x.queue);
    field("delivered", x.delivered);
    field("salt", x.salt);
  }
};

namespace {

constexpr DocumentLimits kAlarmStateLimits{.bytes = 64 * kMiB};

}  // namespace

std::string encode_alarm_state(const AlarmState& state) {
  JsonWriter json(JsonWriter::Layout::one_line);
  const FieldEncoder encoder{json.begin_document()};
  Schema<AlarmState>::fields(state, encoder);
  return json.finish();
}

Result<AlarmState> decode_alarm_state(std::string_view bytes) {
  VERBENA_ASSIGN(const Document document, parse_json(bytes, kAlarmStateLimits));
  const Node* format = document.find("format");
  if (format == nullptr || format->text != "1") return invalid("not alarm state of format 1");
  const DecodeBudget budget(document);
  AlarmState state;
  VERBENA_TRY(decode(document, state));
  std::ranges::stable_sort(state.queue, {}, &QueuedEvent::sequence);
  if (!state.queue.empty()) state.last_sequence = std::max(state.last_sequence, state.queue.back().sequence);
  for (auto& [receiver, sequence] : state.delivered) sequence = std::min(sequence, state.last_sequence);
  return state;
}

Result<AlarmState> read_alarm_state(const std::string& path) {
  return read_file(path, kAlarmStateLimits.bytes).and_then(decode_alarm_state);
}

AlarmState load_alarm_state(const std::string& path, const Log& log) {
  auto state = read_alarm_state(path);
  if (state) return std::move(*state);
  if (state.error().errno_value == ENOENT) return {};
  const std::string aside = path + ".damaged";
  const bool kept = std::rename(path.c_str(), aside.c_str()) == 0;
  log(fmt::format("alarms start afresh, since {} cannot be used: {}{}", path, state.error().text(),
                  kept ? "; it is kept as " + aside : ""));
  return {};
}

std::uint64_t sequence_mark(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || status.st_mtim.tv_sec < 0) return 0;
  return static_cast<std::uint64_t>(status.st_mtim.tv_sec) * 1000;
}

void set_sequence_mark(const std::string& path, std::uint64_t sequence) {
  if (sequence <= sequence_mark(path)) return;
  // Some file systems keep whole seconds only.
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {static_cast<time_t>(sequence / 1000 + 1), 0}}};
  utimensat(AT_FDCWD, path.c_str(), times.data(), 0);
}

}  // namespace verbena
