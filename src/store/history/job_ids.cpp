#include "store/history/job_ids.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace verbena::history {

Result<std::string> JobIds::encode(Database& database, const std::vector<std::string>& names) {
  std::vector<std::int64_t> ids;
  for (const std::string& name : names) {
    const auto [entry, is_new] = ids_.try_emplace(name, first_ + std::ssize(ids_));
    ids.push_back(entry->second);
    if (!is_new) continue;
    VERBENA_ASSIGN(Statement insert,
                   database.prepare("INSERT OR REPLACE INTO jobs (id, name) VALUES (?, ?)"));
    VERBENA_TRY(insert.bind(entry->second).bind(name).run());
  }
  std::ranges::sort(ids);
  std::string list;
  std::int64_t before = 0;
  for (const std::int64_t id : ids)
    list.append(list.empty() ? "" : " ").append(std::to_string(id - std::exchange(before, id)));
  return list;
}

Result<std::vector<std::string>> JobNames::decode(Database& database, std::string_view list) {
  constexpr std::size_t kMostRemembered = 8192;
  if (recent_.size() > kMostRemembered) recent_.clear();
  std::vector<std::string> names;
  std::int64_t id = 0;
  for (const std::string_view word : split_words(list)) {
    const auto step = parse_int(word);
    // Ids rise, so a list cannot ask for more text than the file has.
    if (!step || *step <= 0 || __builtin_add_overflow(id, *step, &id))
      return fail(Cause::malformed, "damaged: " + quoted_text(list) + " is no list of jobs");
    VERBENA_ASSIGN(names.emplace_back(), name(database, id));
  }
  std::ranges::sort(names);
  return names;
}

Result<std::string> JobNames::name(Database& database, std::int64_t id) {
  if (const auto known = recent_.find(id); known != recent_.end()) return known->second;
  VERBENA_ASSIGN(Statement row, database.prepare("SELECT name FROM jobs WHERE id = ?"));
  VERBENA_ASSIGN(const bool found, row.bind(id).step());
  if (!found) return fail(Cause::malformed, "damaged: the name of a job is missing");
  return recent_[id] = row.text().value_or("");
}

}  // namespace verbena::history
