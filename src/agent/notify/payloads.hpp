#pragma once

#include <string>
#include <vector>

#include "store/alarm_file.hpp"

namespace verbena {

// "alarm firing: link_down mlx5_0/1: SUMMARY. REMEDY"
std::string alarm_log_line(const AlarmEvent& event);
std::string webhook_body(const QueuedEvent& queued);
// For Alertmanager's POST /api/v2/alerts.
std::string alertmanager_body(const std::vector<AlarmEvent>& events, const std::string& node, WallTime now);

}  // namespace verbena
