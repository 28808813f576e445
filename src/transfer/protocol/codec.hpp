#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Records on the wire. A record type has a function `fields(archive, record)` beside it, which lists its
// members in order for both directions; an enum has `last_value(Enum)`. docs/protocol.md gives the encoding.
namespace verbena::transfer {

using Bytes = std::span<const std::byte>;

inline Bytes bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }
inline std::string_view text_of(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

template <std::unsigned_integral T>
void store_little(std::byte* at, T value) {
#pragma GCC unroll 8
  for (std::size_t i = 0; i < sizeof(T); ++i) at[i] = static_cast<std::byte>(value >> (8 * i));
}

template <std::unsigned_integral T>
T load_little(const std::byte* at) {
  std::uint64_t value = 0;
#pragma GCC unroll 8
  for (std::size_t i = 0; i < sizeof(T); ++i) value |= static_cast<std::uint64_t>(at[i]) << (8 * i);
  return static_cast<T>(value);
}

inline constexpr std::size_t kMaxListItems = 1024;

class Encoder {
 public:
  template <class... T>
  void operator()(const T&... values) {
    (put(values), ...);
  }
  std::string take() { return std::move(bytes_); }

 private:
  template <class T>
  void put(const T& value) {
    if constexpr (std::is_enum_v<T> || std::is_same_v<T, bool>) {
      bytes_.push_back(static_cast<char>(value));
    } else if constexpr (std::is_same_v<T, double>) {
      put(std::bit_cast<std::uint64_t>(value));
    } else if constexpr (std::is_integral_v<T>) {
      std::array<std::byte, sizeof(T)> little{};
      store_little(little.data(), value);
      put(little);
    } else {
      fields(*this, const_cast<T&>(value));
    }
  }
  template <std::size_t N>
  void put(const std::array<std::byte, N>& value) {
    bytes_ += text_of(value);
  }
  void put(std::chrono::nanoseconds value) { put(static_cast<std::uint64_t>(value.count())); }
  void put(const std::string& value) {
    const auto size = static_cast<std::uint16_t>(std::min<std::size_t>(value.size(), UINT16_MAX));
    put(size);
    bytes_.append(value, 0, size);
  }
  template <class T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  template <class T>
  void put(const std::vector<T>& values) {
    const auto count = static_cast<std::uint16_t>(std::min(values.size(), kMaxListItems));
    put(count);
    for (std::size_t i = 0; i < count; ++i) put(values[i]);
  }

  std::string bytes_;
};

class Decoder {
 public:
  explicit Decoder(Bytes bytes) : rest_(bytes) {}

  template <class... T>
  void operator()(T&... values) {
    (get(values), ...);
  }
  // Whether every value was in range, and every byte was used.
  bool whole() const { return valid_ && rest_.empty(); }

 private:
  Bytes take(std::size_t count) {
    valid_ = valid_ && count <= rest_.size();
    if (!valid_) return {};
    const Bytes taken = rest_.first(count);
    rest_ = rest_.subspan(count);
    return taken;
  }
  template <class T>
  T number(T most) {
    const Bytes bytes = take(sizeof(T));
    const T value = valid_ ? load_little<T>(bytes.data()) : T{};
    valid_ = valid_ && value <= most;
    return valid_ ? value : T{};
  }

  template <class T>
  void get(T& value) {
    if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(number(static_cast<std::uint8_t>(last_value(T{}))));
    } else if constexpr (std::is_same_v<T, bool>) {
      value = number<std::uint8_t>(1) != 0;
    } else if constexpr (std::is_same_v<T, double>) {
      value = std::bit_cast<double>(number<std::uint64_t>(UINT64_MAX));
    } else if constexpr (std::is_integral_v<T>) {
      value = number(static_cast<T>(~T{}));
    } else {
      fields(*this, value);
    }
  }
  template <std::size_t N>
  void get(std::array<std::byte, N>& value) {
    std::ranges::copy(take(N), value.begin());
  }
  // Small enough to add to a clock's reading: 73 years.
  void get(std::chrono::nanoseconds& value) {
    value = std::chrono::nanoseconds(number<std::uint64_t>(INT64_MAX / 4));
  }
  void get(std::string& value) { value = text_of(take(number<std::uint16_t>(UINT16_MAX))); }
  template <class T>
  void get(std::optional<T>& value) {
    value.reset();
    if (number<std::uint8_t>(1) != 0) get(value.emplace(T{}));
  }
  template <class T>
  void get(std::vector<T>& values) {
    const auto count = number<std::uint16_t>(kMaxListItems);
    while (valid_ && values.size() < count) get(values.emplace_back());
  }

  Bytes rest_;
  bool valid_ = true;
};

template <class T>
std::string encode(const T& record) {
  Encoder encoder;
  encoder(record);
  return encoder.take();
}

template <class T>
std::optional<T> decode(Bytes bytes) {
  T record{};
  Decoder decoder(bytes);
  decoder(record);
  return decoder.whole() ? std::optional(std::move(record)) : std::nullopt;
}

}  // namespace verbena::transfer
