#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "derive/counters.hpp"
#include "model/history.hpp"

namespace verbena::history {

// The figures of one interval.
PerFigure<std::optional<Level>> read_levels(const PortCounters& counters);

std::optional<double> mean_of(const Period& period, Figure figure);

std::string_view figure_label(Figure figure);            // "transmit wait"
std::string format_figure(Figure figure, double value);  // "12.5 Gb/s", "3.1%", "12.3k/s"

}  // namespace verbena::history
