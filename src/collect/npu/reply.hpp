#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/reading.hpp"
#include "os/subprocess.hpp"

namespace verbena::npu {

// What one call of npu-smi or hccn_tool gave. Both print errors on either stream and with any exit status, so
// a value that is there is taken, and one that is not gets the tool's own words as its reason.
class Reply {
 public:
  // A "KEY: VALUE" line. The key is in lower case, without hccn_tool's "[devid 3]".
  struct Field {
    std::string key;
    std::string value;
    bool cut = false;  // the output ends within this line
  };

  // `call` starts every reason: "hccn_tool -i 3 -link -g".
  Reply(std::string call, SubprocessOutput output);
  // A call that gave nothing.
  explicit Reply(Error failure) : trouble_(std::move(failure)) {}

  const std::vector<Field>& fields() const { return fields_; }
  const Field* find(std::string_view key) const;
  // The lines of stdout that have their end.
  std::vector<std::string_view> lines() const;

  // Unknown if its line is cut: 12 may be the start of 1200.
  Reading<std::string> text(std::string_view key) const;
  Reading<std::uint64_t> number(std::string_view key) const;
  // Even from a cut line, for a caller that can tell a whole value from the start of one.
  Reading<std::string> word(std::string_view key) const;

  // The tool complained, failed or was cut short.
  const std::optional<Error>& trouble() const { return trouble_; }
  // It ran to its end and exited with 0, whatever it said.
  bool finished() const { return finished_; }
  // Its complaint contains `phrase`, which is in lower case.
  bool says(std::string_view phrase) const { return complaint_.find(phrase) != std::string::npos; }
  bool is_busy() const;
  const std::string& complaint() const { return complaint_; }

  Error why_missing(std::string_view what) const;
  Error why_unreadable(std::string_view key) const;

 private:
  std::string take_line(std::string_view line, bool cut);
  Cause cause_of_complaint() const;
  Error reason(Cause cause, std::string_view message) const;

  std::string call_;
  std::string out_;
  std::string complaint_;
  std::vector<Field> fields_;
  std::optional<Error> trouble_;
  bool finished_ = false;
};

}  // namespace verbena::npu
