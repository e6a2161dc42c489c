#pragma once

/// @file
/// The exceptions that opx throws. Each is an `Error`, and so a `std::runtime_error`. The message of an op's
/// error says what was asked, at which line, what is wrong and what to do.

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

/// The base class of opx's exceptions.
class OPX_API Error : public std::runtime_error {
 public:
  /// `what()` has a `?` for each control character of the message but the newline, so it is safe to print.
  explicit Error(std::string_view message);
};

/// The op doesn't take the dtype, two operands have different dtypes, or the dtype can't hold a number.
class OPX_API DTypeError : public Error {
 public:
  using Error::Error;
};

/// Shapes, axes or indices don't fit, or `out` can't be written.
class OPX_API ShapeError : public Error {
 public:
  using Error::Error;
};

/// An integer was divided by zero, or raised to a negative power.
class OPX_API ArithmeticError : public Error {
 public:
  using Error::Error;
};

/// A device is missing, has failed or is out of memory, or the operands are on different devices.
class OPX_API DeviceError : public Error {
 public:
  using Error::Error;
};

/// An array has outlived its workspace, was default-constructed or was moved from, or a scope was misused.
class OPX_API ScopeError : public Error {
 public:
  using Error::Error;
};

/// A file can't be opened, understood or written.
class OPX_API FormatError : public Error {
 public:
  using Error::Error;
};

/// An environment variable or setting has a bad value, or an op or option doesn't exist.
class OPX_API ConfigError : public Error {
 public:
  using Error::Error;
};

/// A factorisation has failed.
class OPX_API LinalgError : public Error {
 public:
  /// The arguments after the message are what the functions of the same names return.
  LinalgError(const std::string& message, std::int64_t info, Dims item = {}, double jitter = 0)
      : Error(message), info_(info), jitter_(jitter), item_(std::make_shared<const Dims>(std::move(item))) {}

  /// LAPACK's status. For `potrf`, it is the order of the first leading minor that isn't positive, from 1.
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
///
/// The first line of `what()` is worded as in ND4J. Each of the others starts with a label:
///
/// - `op` is the op, with its operands and device.
/// - `at` is the line that called it. The path is the one that the compiler was given. For an expression
///   that spans several lines, g++ and clang may name different ones.
/// - `first` is the first bad element in row-major order, with the values that it came from. A reduction
///   shows the worst of the elements that it reduced, and a BLAS call the worst of its row and column, or
///   triangle. Of a complex number, only a part that isn't finite is shown.
/// - `origin` says whether the op made that value or inherited it. A NaN that `nansum` or `nanmean` skips
///   doesn't make a NaN result count as inherited.
/// - `cause` and `source` are described at the functions of those names.
/// - `signs` and `also` count the +Infs and the -Infs.
/// - `call` says which call of the site it was. Only this thread's calls under a panic mode count.
/// - `region` names the thread's open regions.
/// - `after` lists the thread's last five sites, the latest first.
/// - `stack` is the caller's stack. Its frames have lines if the program was built with `-g1` or `-g`.
///   Separate debug files aren't read.
/// - `dump` says what was saved for `replay`, and `hint` how to allow the value.
class OPX_API Panic : public Error {
 public:
  /// The arguments after the message are what the functions of the same names return.
  Panic(const std::string& message, std::string op, Site where, std::int64_t nan_count,
        std::int64_t inf_count, Dims index, std::int64_t negative_inf_count = 0, std::string cause = {},
        std::string source = {});

  /// The name of the op.
  [[nodiscard]] const std::string& op() const;
  /// The number of NaNs in the result. Only those count that the mode and `OPX_PANIC_ON` watch for.
  [[nodiscard]] std::int64_t nan_count() const;
  /// The number of Infs in the result, by the same rule.
  [[nodiscard]] std::int64_t inf_count() const;
  /// The number of counted Infs that are -Inf.
  [[nodiscard]] std::int64_t negative_inf_count() const;
  /// The index of the result's first counted element, in row-major order.
  [[nodiscard]] const Dims& index() const;
  /// The likeliest reason for a value that the op made, such as "0 / 0", "log of a negative" or "overflow of
  /// f16". It is "" if the op inherited the value. The text is for people, and may be reworded.
  [[nodiscard]] const std::string& cause() const;
  /// Says where an operand's NaN or Inf came from, or is "". The text is for people, and may be reworded.
  ///
  /// opx records a source for each buffer, not for each element, which has these limits:
  ///
  /// - If a buffer has values from two sources, the text names both with "or else", the latest first.
  /// - If an array that is known to hold a NaN is joined with data that merely came in, the first is named.
  /// - A value that the program writes into wrapped memory, or that an unchecked op writes, is put down to
  ///   the buffer's known source.
  /// - A GPU doesn't check an op that is in `OPX_PANIC_SKIP`, so the value was "made or handed on" by that
  ///   op.
  /// - Of an op's several results, only the one that is checked has a source. For `lstsq`, that is the
  ///   first of `x`, `residuals` and `s` to overflow.
  [[nodiscard]] const std::string& source() const;
  /// The op's call site, whose strings live as long as this exception or a copy of it.
  [[nodiscard]] Site where() const;

 private:
  struct Details;
  std::shared_ptr<const Details> details_;  // This is shared, since copying an exception must not throw.
};

}  // namespace opx
