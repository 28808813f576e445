#include "store/history/read_report.hpp"

#include "store/history/reader.hpp"

namespace verbena::history {

Result<Report> read_report(const std::string& path, const Query& query) {
  VERBENA_ASSIGN(Reader reader, Reader::open(path));
  ReportBuilder builder(query);
  const Result<> events =
      reader.events(query.since, query.until, [&](Event event) { builder.add(std::move(event)); });
  const Result<> periods =
      reader.periods(query.since, query.until, [&](const Period& period) { builder.add(period); });
  Report report = builder.finish();
  if (const Result<>& read = events ? periods : events; !read) {
    if (read.error().cause != Cause::malformed) return fail(read.error());
    report.problems.push_back(
        {std::string(kFileProblem), read.error().message + "; some records are missing"});
  }
  return report;
}

}  // namespace verbena::history
