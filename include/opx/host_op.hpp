#pragma once

/// @file
/// Host ops, which are ops that a program defines and registers itself, and `check`, which looks for NaNs in
/// data that other code wrote. docs/guides/host-ops.md has examples.
///
/// A host op is validated, profiled at its caller's line and checked for panics as opx's own ops are.
/// `execute` runs it, and `ops()` lists it with the class "host". Its `out` may overlap an operand in any
/// way. `OPX_PANIC_SKIP` and `set_panic` take its name, even before it is registered.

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

/// One call of a host op, as its shape rule and kernels see it. It is valid until that function returns, and
/// threads may share it.
class OPX_API HostCall {
 public:
  /// Only opx makes a `HostCall`.
  explicit HostCall(const detail::CustomCallState& state) : state_(&state) {}

  /// Returns an operand, counted from 0. It is read-only in a kernel, so ask for `data<const T>()`.
  [[nodiscard]] const Array& operand(std::size_t place) const;
  /// Returns the array that a kernel writes. It holds nothing yet, so set every element and read none first.
  /// In a shape rule, this is a null handle.
  [[nodiscard]] const Array& result() const;
  /// Returns the dtype of the operands.
  [[nodiscard]] DType dtype() const { return operand(0).dtype(); }
  /// Returns the site that called the op.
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
  /// Takes the result's shape, and its dtype if that isn't the operands'. A shape rule may return a bare
  /// `Dims`.
  HostResult(Dims result_shape, std::optional<DType> result_dtype = std::nullopt)
      : shape(std::move(result_shape)), dtype(result_dtype) {}

  /// The result's shape.
  Dims shape;
  /// The result's dtype, or nothing for that of the operands.
  std::optional<DType> dtype;
};

/// The description of a host op, for `register_op`. Its kernel can rely on these rules:
///
/// - Its arrays are C-contiguous, unless `keeps_strides` is set. Other arrays are copied first, and that time
///   counts as the op's.
/// - The result overlaps no operand. For an empty result, the kernel isn't called.
/// - It runs on the calling thread, in the default floating-point mode. Threads that it starts keep their own
///   floating-point mode. If several threads call the op, it runs on all of them at once.
/// - It may call opx's ops. They run with no mode, so that the host op is counted and checked once, unless a
///   `ModeScope` inside the kernel turns one on. Give new arrays `.device = call.result().device()`.
/// - What it throws reaches the caller unchanged. The call then isn't counted, and the elements of `out` are
///   unspecified.
///
/// Under a panic mode, the result is searched once the kernel returns. `OPX_PANIC_ON` may let a NaN or Inf
/// pass if it is inherited from an operand. If the op is `elementwise`, and its operands have the result's
/// dtype and broadcast to its shape, only the same element of an operand can account for one. Otherwise any
/// element of an operand can, and on a GPU the check waits for the op.
///
/// An op with a `device_kernel` is queued and panics late, like opx's own GPU ops. While the profiler
/// records, it waits before and after, and is timed by the host's clock. Without a device kernel, a GPU's
/// operands are copied to the host, the op runs and panics as one of the CPU's, and the result is copied
/// back. The profile shows those transfers at the caller's line.
struct HostOpDefinition {
  /// A prefix, a dot and a name, as in "app.lerp". It may have letters, digits, `_` and `.`. The prefixes
  /// "linalg.", "host." and "opx." are reserved, so that a name can't clash with the ops of a later release.
  std::string name{};
  /// The names of one to three arrays. In a call they must have one dtype and one device.
  std::vector<std::string> operands{"x"};
  /// The dtypes that the operands may have.
  std::vector<DType> dtypes{DType::f32, DType::f64};
  /// The options' names and defaults: flags, numbers, strings, lists and dtypes. Every op also has "out". An
  /// unknown option, or a value of another kind, is refused before your code runs.
  Attributes options{};
  /// Returns the result's shape and dtype. It sees the options, and the operands as they were given. Without
  /// a shape rule, the operands are broadcast to one shape, which is the result's, and the kernel gets them
  /// in that shape.
  std::function<HostResult(const HostCall&)> shape_rule{};
  /// The function that sets every element of the result, in host memory.
  std::function<void(const HostCall&)> kernel{};
  /// The function that does the same for arrays in a GPU's memory, whose pointers it leases with
  /// `cuda::DevicePointer`. Without one, `kernel` runs on copies in host memory.
  std::function<void(const HostCall&)> device_kernel{};
  /// Set this if the kernels follow `strides()`. No array is then copied to make it contiguous.
  bool keeps_strides = false;
  /// Whether each element of the result depends only on the same element of the operands. Make it false for
  /// an op such as a blur or a matrix product, even if the shapes match.
  bool elementwise = true;
  /// One line that says what the op computes, for `ops()`.
  std::string summary{};
};

/// A handle to a registered op. The op stays registered when its handles are destroyed.
class OPX_API HostOp {
 public:
  /// `register_op` calls this. Use it instead.
  explicit HostOp(std::shared_ptr<const detail::CustomOpRow> row) : row_(std::move(row)) {}
  /// Copies the handle. Moving copies too, so a handle that was moved from stays usable.
  HostOp(const HostOp&) = default;
  /// Makes this handle refer to another op.
  HostOp& operator=(const HostOp&) = default;

  /// Runs the op as `execute` does, for example `lerp({x, y}, {{"t", 0.25}, {"out", z}})`.
  Array operator()(const std::vector<Array>& operands, const Attributes& options = {},
                   Site site = Site::here()) const;

  /// Returns the op's name.
  [[nodiscard]] const std::string& name() const;

  /// Frees the name, and destroys the op's functions once the calls that have begun are done. A plug-in must
  /// do this before it is unloaded. A later call through a handle is a `ConfigError`.
  void unregister() const;

 private:
  std::shared_ptr<const detail::CustomOpRow> row_;
};

/// Registers an op until `HostOp::unregister` is called. A bad definition or a name that is taken is a
/// `ConfigError`.
///
/// Any thread may call this, even before `main`, and a forked child keeps its parent's ops. One copy of each
/// name and summary stays in memory for the profile, however often the op is registered.
OPX_API HostOp register_op(HostOpDefinition definition, Site site = Site::here());

/// An op that is registered for as long as this object lives. As a static object of a plug-in, it unregisters
/// the op when the plug-in is unloaded.
class ScopedOp : public HostOp {
 public:
  /// Registers the op.
  explicit ScopedOp(HostOpDefinition definition, Site site = Site::here())
      : HostOp(register_op(std::move(definition), site)) {}
  ScopedOp(const ScopedOp&) = delete;
  ScopedOp& operator=(const ScopedOp&) = delete;
  /// Unregisters the op.
  ~ScopedOp() { unregister(); }
};

/// Under a panic mode, panics for any NaN or Inf in x that the mode watches for. With no panic mode, it reads
/// nothing. It returns x itself.
///
/// It reads x where it lies, in any layout. Integers and `bool` always pass. Nothing in x counts as
/// inherited, whatever `OPX_PANIC_ON` is, while `OPX_PANIC` and `OPX_PANIC_SKIP` apply as to any op. For an
/// array in a GPU's memory the panic is thrown later, as an op's is.
///
/// The label is copied, and is only ever treated as text. Messages show a control character in it as `?`. A
/// row of the report's `panics` has the label of its site's first panic.
OPX_API Array check(const Array& x, std::string_view label = {}, Site site = Site::here());

}  // namespace opx
