#pragma once

#include <string>

#include "base/document.hpp"
#include "model/history_settings.hpp"

namespace verbena {

using HistoryConfig = history::Settings;

Result<> read_history_config(const Node& table, const std::string& folder, HistoryConfig& config);

}  // namespace verbena
