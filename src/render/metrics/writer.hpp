#pragma once

#include <concepts>
#include <cstdint>
#include <deque>
#include <initializer_list>
#include <memory_resource>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "base/reading.hpp"

namespace verbena {

// The labels of a series. Values may be any bytes: they are escaped and made valid UTF-8.
class Labels {
 public:
  Labels() = default;
  Labels(std::initializer_list<std::pair<std::string_view, std::string_view>> pairs);

  Labels& add(std::string_view name, std::string_view value);
  Labels with(std::string_view name, std::string_view value) const;
  const std::string& text() const { return text_; }

 private:
  std::string text_;  // without the braces
};

enum class MetricType : std::uint8_t { gauge, counter };
std::string_view to_string(MetricType type);

// The series of one metric. An unknown value gives no series.
class MetricFamily {
 public:
  MetricFamily(std::string_view metric_name, MetricType metric_type, std::string_view labels,
               std::string_view help_text, std::pmr::memory_resource* memory)
      : name(metric_name, memory),
        type(metric_type),
        label_names(labels, memory),
        help(help_text, memory),
        lines_(memory) {}

  void add(const Labels& labels, double value);
  template <std::integral T>
  void add(const Labels& labels, T value) {
    if constexpr (std::is_signed_v<T>) {
      add(labels, static_cast<double>(value));
    } else {
      add_whole(labels, value);
    }
  }
  template <class T>
  void add(const Labels& labels, const std::optional<T>& value) {
    if (value) add(labels, *value);
  }
  template <class T>
  void add(const Labels& labels, const Reading<T>& value) {
    if (value) add(labels, *value);
  }
  std::string_view lines() const { return lines_; }

  const std::pmr::string name;
  const MetricType type;
  const std::pmr::string label_names;  // for the reference: "device, port"
  const std::pmr::string help;

 private:
  void add_whole(const Labels& labels, std::uint64_t value);
  void add_line(const Labels& labels, std::string_view value);

  std::pmr::string lines_;
};

// Writes Prometheus's text format. Series may come in any order, and a family with none is left out. The
// reference page lists the families that are asked for, so ask for each even when there is nothing to add.
//
//   MetricFamily& up = metrics.gauge("verbena_port_up", "device, port", "1 if the port is active.");
//   for (...) up.add({{"device", device.name}, {"port", "1"}}, is_up);
class MetricWriter {
 public:
  // The same name gives the same family, which lives as long as the writer.
  MetricFamily& family(std::string_view name, MetricType type, std::string_view label_names,
                       std::string_view help);
  MetricFamily& gauge(std::string_view name, std::string_view label_names, std::string_view help) {
    return family(name, MetricType::gauge, label_names, help);
  }
  MetricFamily& counter(std::string_view name, std::string_view label_names, std::string_view help) {
    return family(name, MetricType::counter, label_names, help);
  }

  const std::pmr::deque<MetricFamily>& families() const { return families_; }
  // `more` is the text of other families, which follows these.
  std::string text(std::string_view more = {}) const;

 private:
  // A scrape makes hundreds of small strings, which all die with the writer.
  std::pmr::monotonic_buffer_resource memory_{std::size_t{16} << 10U};
  std::pmr::deque<MetricFamily> families_{&memory_};
  std::pmr::unordered_map<std::string_view, MetricFamily*> by_name_{&memory_};
};

}  // namespace verbena
