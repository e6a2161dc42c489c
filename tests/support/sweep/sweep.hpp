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

#include <complex>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "ops/support/view.hpp"
#include "opx/execute.hpp"

namespace opx::test {

/// Holds any element of any dtype exactly.
using Value = std::complex<Real>;

/// The elements of an array, in row-major order.
struct Tensor {
  DType dtype = DType::f64;
  Shape shape{};
  std::vector<Value> values{};

  /// By NumPy's rule.
  [[nodiscard]] Tensor broadcast_to(const Shape& larger) const;
};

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

/// f32 for c64, f64 for c128, and any other dtype itself.
DType part_of(DType dtype);
/// The gap above 1 of a float or complex dtype; 0 for the others.
Real epsilon_of(DType dtype);

/// How far each part of an element may lie from the wanted one: the sum of the three. With none, it must be
/// the wanted value, rounded to the dtype. A NaN matches only a NaN, and an infinity only itself.
struct Tolerance {
  /// In the last place of the result's dtype, at the wanted value's magnitude.
  Real ulps = 0;
  /// Of the wanted value's magnitude.
  Real relative = 0;
  Real absolute = 0;
  /// Whether -0 differs from 0.
  bool signed_zeros = false;
};

bool fits(DType dtype, Value got, Value wanted, const Tolerance& tolerance);
/// The same in words; empty if it fits.
std::string mismatch(DType dtype, Value got, Value wanted, const Tolerance& tolerance);

/// An array's elements, from its memory and with none of the library's conversions.
Tensor read(const Array& array);

enum class Form : std::uint8_t {
  contiguous,
  /// In F order, with gaps between the elements, and the first axis reversed.
  strided,
  /// With a stride of 0 along each axis in which the values repeat.
  broadcast,
  /// Contiguous, and `Trial::extent` gives 0.
  empty,
};

/// Where `draw` takes each part of its values from. Integers are cut to their dtype's range, and a `bool`
/// is 0 or 1 unless `low` is above 0.
struct Range {
  Real low = -8;
  Real high = 8;
};

/// One run of a reference check. What goes wrong fails the current gtest case, with the trial's name.
class Trial {
 public:
  Trial(std::string op_name, DType op_dtype, Form operand_form = Form::contiguous);
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  /// Fails if an operand was written, or any byte between or around the elements of an `out`.
  ~Trial();

  const std::string op;
  const DType dtype;
  const Form form;

  /// `usual`, or 0 in the empty form.
  [[nodiscard]] std::int64_t extent(std::int64_t usual) const { return form == Form::empty ? 0 : usual; }

  /// Seeded by the op, dtype and form.
  std::uint64_t bits();
  /// Values that the dtype holds exactly. In the broadcast form they repeat along the first axis.
  Tensor draw(const Shape& shape, Range range = {}) { return draw(dtype, shape, range); }
  Tensor draw(DType of, const Shape& shape, Range range = {});

  /// On the default device, in the trial's form. The op must leave it as it is.
  Array place(const Tensor& tensor);
  /// The same, for an `out` or an operand that the op writes. It is never broadcast.
  Array place_out(const Tensor& tensor);
  /// With all bits set: NaNs, for floats.
  Array place_out(DType of, const Shape& shape);

  /// Runs the op by name, and waits for the device. Let its `DTypeError` pass: the sweep judges that.
  std::vector<Array> run(const std::vector<Array>& operands, const Attributes& attributes = {});

  /// Compares dtype, shape and values. `each` has a tolerance for each element.
  bool expect(const Array& got, const Tensor& wanted, const Tolerance& tolerance = {});
  bool expect_each(const Array& got, const Tensor& wanted, const std::vector<Tolerance>& each);
  /// For any other promise.
  bool expect(bool holds, const std::string& promise);

  /// Whether `run` expects a listener to be told each attribute.
  bool checks_listeners = false;
  /// Goes into the message of each failure from here on.
  std::string note;
  /// Says more of the element at a position, such as its inputs, if that is the first to be wrong.
  std::function<std::string(std::size_t)> explain;

  /// Runs a check. With a dtype that isn't `taken`, it must end in a `DTypeError` with nothing written.
  void conduct(const std::function<void(Trial&)>& check, bool taken);

 private:
  struct Placed;

  Array place(const Tensor& tensor, bool writable);

  std::uint64_t state_;
  int expectations_ = 0;
  bool refused_ = false;
  std::vector<Placed> placed_;
};

struct Reference {
  std::string op;
  /// What the op should take, stated without a look at the table.
  DTypes takes;
  /// Builds operands of `trial.dtype`, whichever that is, runs the op and expects something of the result.
  std::function<void(Trial&)> check;
};

/// Make one at namespace scope. An op may have several references, which must agree on `takes`.
struct References {
  explicit References(std::vector<Reference> references);
};

const std::vector<Reference>& all_references();

}  // namespace opx::test
