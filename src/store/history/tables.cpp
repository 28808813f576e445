#include "store/history/tables.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace verbena::history {
namespace {

using std::chrono::milliseconds;

constexpr std::int64_t kApplicationId = 0x56524248;  // "VRBH"
constexpr std::size_t kMaxMessageBytes = 2000;
// Keeps sums of times from overflowing, whatever a damaged row says. As a time it is in the year 2100.
constexpr std::int64_t kMaxStoredMs = 4'102'444'800'000;

Duration read_ms(Statement& row) {
  return milliseconds(std::clamp<std::int64_t>(row.integer().value_or(0), 0, kMaxStoredMs));
}

std::string read_text(Statement& row) { return std::string(row.text().value_or("")); }

// One job a line: the name of a cgroup cannot hold a newline.
void bind_jobs(Statement& insert, const Jobs& jobs) {
  jobs ? insert.bind(join(*jobs, "\n")) : insert.bind_null();
}

Jobs read_jobs(Statement& row) {
  const auto text = row.text();
  if (!text) return std::nullopt;
  if (text->empty()) return std::vector<std::string>();
  const auto lines = split(*text, '\n');
  return std::vector<std::string>(lines.begin(), lines.end());
}

std::optional<PortState> read_state(Statement& row) {
  const auto text = row.text();
  for (const auto state : {PortState::active, PortState::down, PortState::init, PortState::armed}) {
    if (text == to_string(state)) return state;
  }
  return std::nullopt;
}

// SQLite keeps a whole number in as few bytes as it needs, and any other in eight.
double compact(double value) { return value < 1000 ? value : std::round(value); }

}  // namespace

Result<bool> has_tables(Database& database) {
  VERBENA_ASSIGN(const auto tables, database.integer("SELECT count(*) FROM sqlite_master"));
  if (tables == 0) return false;
  VERBENA_ASSIGN(const auto application, database.integer("PRAGMA application_id"));
  VERBENA_ASSIGN(const auto format, database.integer("PRAGMA user_version"));
  if (application != kApplicationId || format < 1) return fail(Cause::malformed, "not a verbena history");
  if (format <= kStoreFormat) return true;
  return fail(Cause::unsupported,
              fmt::format("a history of format {}, from a newer verbena; this one reads up to format {}",
                          format, kStoreFormat));
}

Result<> create_tables(Database& database) {
  std::string levels;
  for (const Figure figure : kFigures) levels += fmt::format("{0} REAL, peak_{0} REAL, ", to_string(figure));
  return database.execute(fmt::format(
      "PRAGMA auto_vacuum = INCREMENTAL; BEGIN; PRAGMA application_id = {}; PRAGMA user_version = {};"
      "CREATE TABLE events (time_ms INTEGER, kind TEXT, device TEXT, port INTEGER, name TEXT, state TEXT, "
      "message TEXT, jobs TEXT);"
      "CREATE TABLE periods (time_ms INTEGER, length_ms INTEGER, device TEXT, port INTEGER, state TEXT, "
      "rate_gbps REAL, {}jobs TEXT);"
      "CREATE INDEX events_by_time ON events (time_ms); CREATE INDEX periods_by_time ON periods (time_ms);"
      "COMMIT",
      kApplicationId, kStoreFormat, levels));
}

std::int64_t to_unix_ms(WallTime time) {
  return std::chrono::floor<milliseconds>(time.time_since_epoch()).count();
}

std::string event_columns() { return "time_ms, kind, device, port, name, state, message, jobs"; }

void bind_event(Statement& insert, const Event& event) {
  insert.bind(to_unix_ms(event.time)).bind(event.kind).bind(event.device);
  insert.bind(std::optional<std::int64_t>(event.port)).bind(event.name).bind(event.state);
  insert.bind(std::string_view(event.message).substr(0, kMaxMessageBytes));
  bind_jobs(insert, event.jobs);
}

Event read_event(Statement& row) {
  return {.time = WallTime(read_ms(row)),
          .kind = read_text(row),
          .device = read_text(row),
          .port = row.integer(),
          .name = read_text(row),
          .state = read_text(row),
          .message = read_text(row),
          .jobs = read_jobs(row)};
}

std::string period_columns() {
  std::string columns = "time_ms, length_ms, device, port, state, rate_gbps, ";
  for (const Figure figure : kFigures) columns += fmt::format("{0}, peak_{0}, ", to_string(figure));
  return columns + "jobs";
}

void bind_period(Statement& insert, const Period& period) {
  insert.bind(to_unix_ms(period.end))
      .bind(std::int64_t{std::chrono::round<milliseconds>(period.length).count()});
  insert.bind(period.device).bind(std::int64_t{period.port});
  period.state ? insert.bind(to_string(*period.state)) : insert.bind_null();
  insert.bind(period.rate_gbps);
  for (const auto& level : period.levels.values) {
    level ? insert.bind(compact(level->mean)).bind(compact(level->peak)) : insert.bind_null().bind_null();
  }
  bind_jobs(insert, period.jobs);
}

Period read_period(Statement& row) {
  Period period{.end = WallTime(read_ms(row)),
                .length = read_ms(row),
                .device = read_text(row),
                .port = static_cast<unsigned>(row.integer().value_or(0)),
                .state = read_state(row),
                .rate_gbps = row.real()};
  for (auto& level : period.levels.values) {
    const auto mean = row.real();
    const auto peak = row.real();
    if (mean && peak) level = Level{*mean, *peak};
  }
  period.jobs = read_jobs(row);
  return period;
}

}  // namespace verbena::history
