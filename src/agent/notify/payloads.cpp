#include "agent/notify/payloads.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "render/alarm_json.hpp"

namespace verbena {
namespace {

// Alertmanager ends an alert that is not renewed. This outlasts a reboot, yet lets those of a node that never
// returns expire.
constexpr Duration kAlertLease = std::chrono::hours(1);

// Alertmanager knows an alert by its labels, so they hold nothing that changes while it fires.
void write_alert_labels(JsonWriter& json, const Alarm& alarm, const std::string& node) {
  json.begin_object("labels")
      .field("alertname", alarm.rule)
      .field("rule", alarm.rule)
      .field("severity", alarm.severity)
      .field("service", "verbena")
      .field("instance", node);
  if (!alarm.first_device.empty()) json.field("device", alarm.first_device);
  if (alarm.port) json.field("port", std::to_string(*alarm.port));
  if (!alarm.detail.empty()) json.field("detail", alarm.detail);
  json.end();
}

void write_alert(JsonWriter& json, const AlarmEvent& event, const std::string& node, WallTime now) {
  const Alarm& alarm = event.alarm;
  write_alert_labels(json.begin_object(), alarm, node);
  json.begin_object("annotations")
      .field("summary", fmt::format("{}: {}", alarm.subject(), alarm.summary))
      .field("remedy", alarm.remedy);
  if (alarm.owner && alarm.owner->job) json.field("job", *alarm.owner->job);
  if (alarm.owner && alarm.owner->pod)
    json.field("namespace", alarm.owner->pod->name_space).field("pod", alarm.owner->pod->name);
  json.end();
  // An alert that ends before it starts is refused, and the clock may have been set back.
  const WallTime end = event.change == AlarmChange::resolved ? event.time : now + kAlertLease;
  json.field("startsAt", format_time(std::min(alarm.since, end))).field("endsAt", format_time(end)).end();
}

}  // namespace

std::string alarm_log_line(const AlarmEvent& event) {
  const Alarm& alarm = event.alarm;
  if (event.change == AlarmChange::resolved) {
    return fmt::format("alarm resolved: {} {}{}", alarm.rule, alarm.subject(),
                       alarm.detail.empty() ? "" : " (" + alarm.detail + ")");
  }
  return fmt::format("alarm {}: {} {}: {}. {}",
                     event.change == AlarmChange::fired ? "firing" : "still firing", alarm.rule,
                     alarm.subject(), alarm.summary, alarm.remedy);
}

std::string webhook_body(const QueuedEvent& queued) {
  JsonWriter json(JsonWriter::Layout::one_line);
  write_alarm_fields(json.begin_document(), queued.event.alarm, queued.event.state());
  json.field("change", queued.event.change)
      .field("time", format_time(queued.event.time))
      .field("node", queued.node)
      .field("sequence", queued.sequence);
  return json.finish();
}

std::string alertmanager_body(const std::vector<AlarmEvent>& events, const std::string& node, WallTime now) {
  JsonWriter json(JsonWriter::Layout::one_line);
  json.begin_array();
  for (const AlarmEvent& event : events) write_alert(json, event, node, now);
  return json.finish();
}

}  // namespace verbena
