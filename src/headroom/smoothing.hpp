#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "headroom/report.hpp"

namespace verbena {

// Follows a figure down at once and up slowly, so that it never offers more than the latest reading.
class Smoother {
 public:
  static constexpr std::size_t kSamples = 4;
  static constexpr double kLeastRise = 0.3;
  static constexpr double kGreatestRise = 4;

  // The two limits on a rise are in multiples of `unit`.
  explicit Smoother(double unit = 1) : unit_(unit) {}

  // Gives the figure to publish. One reading in each `period` is a sample, and only a sample can raise it.
  double update(double reading, MonoTime now, Duration period);

 private:
  double unit_;
  double published_ = 0;
  std::deque<double> samples_;
  MonoTime last_sample_;
};

struct PublishedPort {
  std::string device;
  unsigned port = 1;
  std::optional<double> transmit_gbps;
  std::optional<double> receive_gbps;
};

// What the agent offers. Whatever is absent is withdrawn.
struct Publication {
  std::optional<double> cpus;
  std::map<unsigned, double> cpus_by_node;
  std::optional<double> gbps;  // see combined_gbps
  std::map<unsigned, double> gbps_by_node;
  std::vector<PublishedPort> ports;
  std::vector<RdmaHeadroom> devices;  // for their objects, which are exact counts and not smoothed
};

// Turns reports into publications. CPU figures that rest on requests alone, or that may miss a workload, are
// not published.
class HeadroomSmoothing {
 public:
  explicit HeadroomSmoothing(Duration period) : period_(period) {}
  Publication update(const HeadroomReport& report, MonoTime now);

 private:
  struct Series {
    Smoother smoother;
    MonoTime last_seen;
  };

  double smooth(const std::string& name, double reading, double unit);
  std::optional<double> smooth_gbps(const std::string& name, const Reading<double>& gbps);
  void publish_bandwidth(const HeadroomReport& report, Publication& publication);

  Duration period_;
  MonoTime now_;
  std::map<std::string, Series> series_;
};

}  // namespace verbena
