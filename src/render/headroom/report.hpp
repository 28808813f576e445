#pragma once

#include <string>
#include <vector>

#include "headroom/fit.hpp"
#include "render/table.hpp"

namespace verbena {

std::string headroom_text(const HeadroomReport& report, const Style& style);
// Every term behind those figures.
std::string headroom_explanation(const HeadroomReport& report, const Style& style);
// `places` is as find_fit gives them.
std::string fit_text(const HeadroomReport& report, const std::vector<FitPlace>& places, const Style& style);

// It holds every term. "fit" is left out if `places` is empty.
std::string headroom_json(const HeadroomReport& report, const std::vector<FitPlace>& places);

}  // namespace verbena
