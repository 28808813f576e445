#include <fmt/core.h>

#include "base/enum_names.hpp"
#include "base/json_writer.hpp"
#include "faults/checks.hpp"
#include "render/checks/check_report.hpp"

namespace verbena {
namespace {

std::string needs_name(const CheckInfo& info) {
  return std::string(EnumNames<CheckNeeds, 3>{{"snapshot", "kernel", "traffic"}}.name(info.needs));
}

}  // namespace

std::string render_check_list(const Style& style) {
  Table table({"CHECK", "NEEDS", "PASSES WHEN"});
  for (const CheckInfo& info : check_catalogue())
    table.add({std::string(info.id), needs_name(info), std::string(info.summary)});
  return table.render(style);
}

std::string render_check_list_json() {
  JsonWriter json;
  json.begin_document().begin_array("checks");
  for (const CheckInfo& info : check_catalogue()) {
    json.begin_object().field("id", info.id).field("needs", needs_name(info)).field("summary", info.summary);
    json.field("symptom", info.symptom).field("rule", info.rule).end();
  }
  return json.finish();
}

std::string render_check_reference() {
  std::string text =
      "# Checks\n\n"
      "<!-- Generated: verbena check-reference > docs/checks.md -->\n\n"
      "What each check of `verbena check` decides. [Gate a node](preflight.md) shows how to run them.\n\n"
      "| Needs | Meaning |\n|---|---|\n"
      "| snapshot | It only reads, and also works with `--root` and `--from`, as far as those hold the "
      "facts. |\n"
      "| kernel | It takes verbs objects for a moment. Skipped with `--root` and `--from`. |\n"
      "| traffic | It also sends packets. Skipped with `--no-traffic` too. |\n";
  for (const CheckInfo& info : check_catalogue()) {
    text += fmt::format("\n## {}\n\n{}.\n\n- Needs: {}\n- Symptom when missed: {}.\n- Rule: {}\n", info.id,
                        info.summary, needs_name(info), info.symptom, info.rule);
  }
  return text;
}

}  // namespace verbena
