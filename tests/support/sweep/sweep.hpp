#pragma once

// The sweep walks `opx::ops()`, and runs each op's reference check for every dtype, form and target:
//
//   const References registered({{"negative", numbers, [](Trial& trial) {
//     const Tensor x = trial.draw({trial.extent(3), 37});
//     Tensor wanted = x;
//     for (Value& value : wanted.values) value = -value;
//     trial.expect(trial.run({trial.place(x)}).at(0), wanted);
//   }}});
//
// `OPX_SWEEP_OPS=linalg.*,take` narrows a run to those ops.

#include <gtest/gtest.h>

#include <complex>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "opx/execute.hpp"
#include "support/view.hpp"

namespace opx::test {

/// Holds any element of any dtype exactly.
using Value = std::complex<Real>;

/// The elements of an array, in row-major order.
struct Tensor {
  DType dtype = DType::f64;
  Shape shape{};
  std::vector<Value> values{};

  /// Broadcasts by NumPy's rule.
  [[nodiscard]] Tensor broadcast_to(const Shape& larger) const;
};

Shape common_shape(const std::vector<Tensor>& operands);

struct DTypes {
  std::uint32_t bits = 0;

  constexpr DTypes(std::initializer_list<DType> members) {
    for (const DType member : members) bits |= 1U << static_cast<unsigned>(member);
  }
  [[nodiscard]] constexpr bool has(DType dtype) const { return (bits & DTypes{dtype}.bits) != 0; }
  [[nodiscard]] std::vector<DType> members() const;
  friend constexpr DTypes operator|(DTypes left, DTypes right) {
    left.bits |= right.bits;
    return left;
  }
};

inline constexpr DTypes booleans{DType::boolean};
inline constexpr DTypes integers{DType::u8, DType::u16, DType::u32, DType::u64,
                                 DType::i8, DType::i16, DType::i32, DType::i64};
inline constexpr DTypes floats{DType::f16, DType::bf16, DType::f32, DType::f64};
inline constexpr DTypes complexes{DType::c64, DType::c128};
inline constexpr DTypes numbers = integers | floats;
inline constexpr DTypes reals = booleans | numbers;
inline constexpr DTypes every_dtype = reals | complexes;

/// Returns f32 for c64, f64 for c128, and any other dtype unchanged.
DType part_of(DType dtype);
/// Returns the machine epsilon of a float or complex dtype, and 0 for the others.
Real epsilon_of(DType dtype);

/// Each part of an element may be off by the sum of these three bounds. If all are 0, it must be the wanted
/// value, rounded to the dtype. A NaN matches only a NaN, and an infinity only itself.
struct Tolerance {
  /// Units in the last place of the result's dtype, at the wanted value's magnitude.
  Real ulps = 0;
  /// A fraction of the wanted value's magnitude.
  Real relative = 0;
  Real absolute = 0;
  /// Whether -0 differs from 0.
  bool signed_zeros = false;
};

/// The true value of one element of a result, and how far from it the library's may be.
struct Answer {
  Value value;
  Tolerance tolerance{};
};

bool fits(DType dtype, Value got, Value wanted, const Tolerance& tolerance);
/// Describes how far `got` is from `wanted`, or returns an empty string if it fits.
std::string mismatch(DType dtype, Value got, Value wanted, const Tolerance& tolerance);

/// Reads an array's elements from its memory, with none of the library's conversions.
Tensor read(const Array& array);
/// Whether the array has this dtype and exactly these values, in row-major order. NaN equals NaN.
testing::AssertionResult holds(const Array& array, DType dtype, const Values& values);

enum class Form : std::uint8_t {
  contiguous,
  /// Operands are in F order, with gaps between the elements and the first axis reversed.
  strided,
  /// Operands have a stride of 0 along each axis in which the values repeat.
  broadcast,
  /// Operands are contiguous, and `Trial::extent` gives 0.
  empty,
  /// Each operand gets a random layout, and on a GPU some stay in host memory.
  any,
};

/// The interval from which `draw` takes each part of its values. Integers are clamped to their dtype's range,
/// and a `bool` is 0 or 1 unless `low` is above 0.
struct Range {
  Real low = -8;
  Real high = 8;
};

/// One run of a reference check. What goes wrong fails the current gtest case, with the trial's name.
/// Its random choices are seeded by the op, dtype and form.
class Trial : public Random {
 public:
  Trial(std::string op_name, DType op_dtype, Form operand_form = Form::contiguous);
  /// Takes its choices from a case of `for_all`, in `Form::any`.
  Trial(std::string op_name, DType op_dtype, const Random& choices);
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  /// Fails if an operand was written, or any byte between or around the elements of an `out`.
  ~Trial();

  const std::string op;
  const DType dtype;
  const Form form;

  /// Returns `usual`, or 0 in the empty form.
  [[nodiscard]] std::int64_t extent(std::int64_t usual) const { return form == Form::empty ? 0 : usual; }

  /// Draws values that the dtype holds exactly. In the broadcast form they repeat along the first axis.
  Tensor draw(const Shape& shape, Range range = {}) { return draw(dtype, shape, range); }
  Tensor draw(DType of, const Shape& shape, Range range = {});

  /// Makes an operand on the default device, in the trial's form. The op must not write it.
  Array place(const Tensor& tensor);
  /// Makes an `out`, or an operand that the op may write. It is never broadcast.
  Array place_out(const Tensor& tensor);
  /// Makes an `out` with all bits set, which floats read as NaNs.
  Array place_out(DType of, const Shape& shape);
  /// A GPU gets one copy of the view's whole memory, so that its kernels meet the same alignment and overlap.
  Array place_view(const View& view, bool writable = false);

  /// Runs the op by name, and waits for the device. Don't catch its `DTypeError`, which `conduct` checks.
  std::vector<Array> run(const std::vector<Array>& operands, const Attributes& attributes = {});

  /// Compares dtype, shape and values. `each` has a tolerance for each element.
  bool expect(const Array& got, const Tensor& wanted, const Tolerance& tolerance = {});
  bool expect_each(const Array& got, const Tensor& wanted, const std::vector<Tolerance>& each);
  void expect_returned(const Array& out, const Array& result);
  /// Fails the trial with the text of `promise` unless `is_kept` is true.
  bool expect(bool is_kept, const std::string& promise);

  /// Whether `run` expects a listener to be told each attribute.
  bool checks_listeners = false;
  /// If this is set, `run` calls it instead of `execute`.
  std::function<std::vector<Array>(const std::vector<Array>&, const Attributes&)> executor;
  /// This text is added to the message of each later failure.
  std::string note;
  /// Describes the first wrong element, such as by its inputs, given its row-major position.
  std::function<std::string(std::size_t)> explain;

  /// Runs a check. With a dtype that isn't `taken`, it must end in a `DTypeError` with nothing written.
  void conduct(const std::function<void(Trial&)>& check, bool taken);

 private:
  struct Placed;

  Array place(const Tensor& tensor, bool writable);

  int expectations_ = 0;
  bool refused_ = false;
  std::vector<Placed> placed_;
};

struct Reference {
  std::string op;
  /// The dtypes that the op should take, stated independently of the op table.
  DTypes takes;
  /// Builds operands of `trial.dtype`, whichever that is, runs the op and expects something of the result.
  std::function<void(Trial&)> check;
};

/// Registers references from namespace scope. An op may have several, which must agree on `takes`.
struct References {
  explicit References(std::vector<Reference> references);
};

const std::vector<Reference>& all_references();

}  // namespace opx::test
