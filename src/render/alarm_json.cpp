#include "render/alarm_json.hpp"
#include "render/pod_json.hpp"

namespace verbena {

void write_alarm_fields(JsonWriter& json, const Alarm& alarm, std::string_view state) {
  const auto or_null = [](const std::string& text) {
    return text.empty() ? std::nullopt : std::optional(text);
  };
  json.field("rule", alarm.rule)
      .field("device", or_null(alarm.device))
      .field("port", alarm.port)
      .field("state", state)
      .field("severity", alarm.severity)
      .field("id", alarm.id())
      .field("detail", or_null(alarm.detail))
      .field("since", format_time(alarm.since))
      .field("summary", alarm.summary)
      .field("remedy", alarm.remedy);
  if (!alarm.owner) {
    json.field("owner", nullptr);
    return;
  }
  json.begin_object("owner")
      .field("pid", alarm.owner->pid)
      .field("command", alarm.owner->command)
      .field("job", alarm.owner->job)
      .field("module", alarm.owner->module);
  if (alarm.owner->job.value_or("").starts_with("pod:")) write_pod(json, alarm.owner->pod);
  json.end();
}

}  // namespace verbena
