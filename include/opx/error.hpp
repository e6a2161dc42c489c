#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "opx/dims.hpp"
#include "opx/export.hpp"
#include "opx/site.hpp"

namespace opx {

/// The base of all that opx throws.
class OPX_API Error : public std::runtime_error {
 public:
  /// `what()` has a `?` for each control character of the message but the newline, so it is safe to print.
  explicit Error(std::string_view message);
};

/// A dtype that the op doesn't take, two that differ, or a number that the dtype can't hold.
class OPX_API DTypeError : public Error {
 public:
  using Error::Error;
};

/// Shapes, axes or indices that don't fit, or an `out` that can't be written.
class OPX_API ShapeError : public Error {
 public:
  using Error::Error;
};

/// Integer division by zero.
class OPX_API ArithmeticError : public Error {
 public:
  using Error::Error;
};

/// A device that is missing, has failed or is out of memory, or operands on different devices.
class OPX_API DeviceError : public Error {
 public:
  using Error::Error;
};

/// An array that has outlived its workspace, or was default-constructed or moved from; or a misused scope.
class OPX_API ScopeError : public Error {
 public:
  using Error::Error;
};

/// A file that can't be opened, understood or written.
class OPX_API FormatError : public Error {
 public:
  using Error::Error;
};

/// A bad environment variable or setting, or an op or option that doesn't exist.
class OPX_API ConfigError : public Error {
 public:
  using Error::Error;
};

/// A factorisation that failed.
class OPX_API LinalgError : public Error {
 public:
  LinalgError(const std::string& message, std::int64_t info, Dims item = {}, double jitter = 0)
      : Error(message), info_(info), jitter_(jitter), item_(std::make_shared<const Dims>(std::move(item))) {}

  /// LAPACK's status. For `potrf`, the order of the first leading minor that isn't positive, from 1.
  [[nodiscard]] std::int64_t info() const { return info_; }
  /// The index in the batch of the first matrix that failed. It is empty if the call had no batch axes.
  [[nodiscard]] const Dims& item() const { return *item_; }
  /// The number that `potrf`'s message advises adding to the diagonal, or 0 if it advises none.
  [[nodiscard]] double jitter() const { return jitter_; }

 private:
  std::int64_t info_;
  double jitter_;
  /// It is shared, so that copying the error can't throw.
  std::shared_ptr<const Dims> item_;
};

/// An op wrote a NaN or an Inf under a panic mode. The op has run to its end.
class OPX_API Panic : public Error {
 public:
  Panic(const std::string& message, std::string op, Site where, std::int64_t nan_count,
        std::int64_t inf_count, Dims index, std::int64_t negative_inf_count = 0, std::string cause = {},
        std::string source = {});

  [[nodiscard]] const std::string& op() const;
  /// The counts cover only what the mode and `OPX_PANIC_ON` watch for.
  [[nodiscard]] std::int64_t nan_count() const;
  [[nodiscard]] std::int64_t inf_count() const;
  /// The number of counted Infs that are -Inf.
  [[nodiscard]] std::int64_t negative_inf_count() const;
  /// The index of the result's first counted element, in row-major order.
  [[nodiscard]] const Dims& index() const;
  /// These return the message's "cause" and "source" lines, or "". They are for people, and may be reworded.
  [[nodiscard]] const std::string& cause() const;
  [[nodiscard]] const std::string& source() const;
  /// The op's call site, whose strings live as long as this exception or a copy of it.
  [[nodiscard]] Site where() const;

 private:
  struct Details;
  std::shared_ptr<const Details> details_;  // This is shared, since copying an exception must not throw.
};

}  // namespace opx
