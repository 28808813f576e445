#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include "base/error.hpp"

namespace verbena {

// A value, or the reason why it is unknown. It starts as "not read", and has no value_or: an unknown must
// not turn into 0 by accident.
template <class T>
class Reading {
 public:
  using value_type = T;

  Reading() = default;
  Reading(T value) : value_(std::move(value)) {}
  Reading(Error reason) : reason_(std::move(reason)) {}
  Reading(Failure failure) : reason_(std::move(failure.value())) {}
  Reading(Result<T> result) {
    if (result) {
      value_ = std::move(*result);
    } else {
      reason_ = std::move(result.error());
    }
  }

  bool known() const { return value_.has_value(); }
  explicit operator bool() const { return known(); }
  const T& operator*() const { return *value_; }
  T& operator*() { return *value_; }
  const T* operator->() const { return &*value_; }
  T* operator->() { return &*value_; }
  const std::optional<T>& optional() const { return value_; }

  // Meaningful only when the value is unknown.
  const Error& error() const { return reason_; }
  // Unknown for a reason worth telling: not merely absent on this hardware, or never asked for.
  bool failed() const {
    return !known() && reason_.cause != Cause::unsupported && reason_.cause != Cause::not_read;
  }
  // Known, and equal to `other`. Note that !is(x) holds for an unknown too.
  template <class U>
  bool is(const U& other) const {
    return known() && *value_ == other;
  }
  // f(value), or the same unknown.
  template <class F>
  auto map(const F& f) const -> Reading<std::remove_cvref_t<std::invoke_result_t<const F&, const T&>>> {
    if (!known()) return reason_;
    return f(*value_);
  }

  bool operator==(const Reading&) const = default;

 private:
  std::optional<T> value_;
  Error reason_;
};

}  // namespace verbena
