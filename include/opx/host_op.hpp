#pragma once

// A program can register ops of its own, called host ops, and check data that its own code wrote.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "opx/array.hpp"
#include "opx/execute.hpp"

namespace opx {

namespace detail {
struct CustomCallState;
struct CustomOpRow;
}  // namespace detail

/// What a host op's shape rule and kernels are given. It lasts as long as their call, and threads may share
/// it.
class OPX_API HostCall {
 public:
  explicit HostCall(const detail::CustomCallState& state) : state_(&state) {}

  /// An operand is read-only in a kernel, so ask for `data<const T>()`.
  [[nodiscard]] const Array& operand(std::size_t place) const;
  /// A kernel must set every element, and read none first. In a shape rule, the result is a null handle.
  [[nodiscard]] const Array& result() const;
  /// The dtype of the operands.
  [[nodiscard]] DType dtype() const { return operand(0).dtype(); }
  /// The site that called the op.
  [[nodiscard]] Site site() const;

  /// Returns the caller's value of an option, or else its default. `T` is `bool`, `std::int64_t`, `double`,
  /// `Scalar`, `std::string`, `Dims` or `DType`.
  template <class T>
  [[nodiscard]] T option(const std::string& name) const {
    std::optional<T> value;
    read(name, value);
    return std::move(*value);
  }

  /// Throws a `ShapeError` that names the op, its operands and its caller, and then says `problem`.
  [[noreturn]] void refuse(std::string_view problem) const;

 private:
  void read(const std::string& name, std::optional<bool>& value) const;
  void read(const std::string& name, std::optional<std::int64_t>& value) const;
  void read(const std::string& name, std::optional<double>& value) const;
  void read(const std::string& name, std::optional<Scalar>& value) const;
  void read(const std::string& name, std::optional<std::string>& value) const;
  void read(const std::string& name, std::optional<Dims>& value) const;
  void read(const std::string& name, std::optional<DType>& value) const;

  const detail::CustomCallState* state_;
};

/// The shape and dtype that a shape rule returns.
struct HostResult {
  /// By default, the dtype is the operands'.
  HostResult(Dims result_shape, std::optional<DType> result_dtype = std::nullopt)
      : shape(std::move(result_shape)), dtype(result_dtype) {}

  Dims shape;
  std::optional<DType> dtype;
};

struct HostOpDefinition {
  /// A prefix, a dot and a name, as in "app.lerp", in letters, digits, `_` and `.`. The prefixes "linalg.",
  /// "host." and "opx." are reserved, so that it can't clash with a later release's ops.
  std::string name{};
  /// The names of one to three arrays, which have one dtype.
  std::vector<std::string> operands{"x"};
  std::vector<DType> dtypes{DType::f32, DType::f64};
  /// The options' names and defaults: flags, numbers, strings, lists and dtypes. Every op has "out" besides.
  Attributes options{};
  /// By default, the kernel is given the operands broadcast to one shape, which is the result's.
  std::function<HostResult(const HostCall&)> shape_rule{};
  /// The kernel gets C-contiguous arrays in host memory. The result isn't empty, and overlaps no operand.
  std::function<void(const HostCall&)> kernel{};
  /// The kernel for arrays on a GPU, which it leases with `cuda::DevicePointer`. Without one, they are copied
  /// to the host for `kernel`.
  std::function<void(const HostCall&)> device_kernel{};
  /// The kernels use `strides()`, so no array need be packed for them.
  bool keeps_strides = false;
  /// Where the operands broadcast to the result, an element inherits a NaN or Inf only from the same element
  /// of theirs. Make it false for an op such as a blur or a matrix product.
  bool elementwise = true;
  std::string summary{};
};

/// A handle to a registered op. The op stays registered when its handles go.
class OPX_API HostOp {
 public:
  explicit HostOp(std::shared_ptr<const detail::CustomOpRow> row) : row_(std::move(row)) {}
  /// A handle that is moved from is copied, and so stays usable.
  HostOp(const HostOp&) = default;
  HostOp& operator=(const HostOp&) = default;

  /// Runs the op as `execute` does, for example `lerp({x, y}, {{"t", 0.25}, {"out", z}})`.
  Array operator()(const std::vector<Array>& operands, const Attributes& options = {},
                   Site site = Site::here()) const;

  [[nodiscard]] const std::string& name() const;

  /// Frees the name, and destroys the op's functions once the calls that have begun are done. A plug-in must
  /// do this before it is unloaded. A later call through a handle is a `ConfigError`.
  void unregister() const;

 private:
  std::shared_ptr<const detail::CustomOpRow> row_;
};

/// Registers an op, on any thread and even before `main`. A bad definition or a taken name is a
/// `ConfigError`.
OPX_API HostOp register_op(HostOpDefinition definition, Site site = Site::here());

/// An op that is registered for as long as this object lives: as a plug-in's static, until it is unloaded.
class ScopedOp : public HostOp {
 public:
  explicit ScopedOp(HostOpDefinition definition, Site site = Site::here())
      : HostOp(register_op(std::move(definition), site)) {}
  ScopedOp(const ScopedOp&) = delete;
  ScopedOp& operator=(const ScopedOp&) = delete;
  ~ScopedOp() { unregister(); }
};

/// Under a panic mode, panics for any NaN or Inf in x that the mode watches for, whatever `OPX_PANIC_ON` is.
/// With no panic mode, it reads nothing. It returns x itself.
OPX_API Array check(const Array& x, std::string_view label = {}, Site site = Site::here());

}  // namespace opx
