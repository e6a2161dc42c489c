#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "array/elements/dtypes.hpp"
#include "backends/plans/plan.hpp"
#include "opx/array.hpp"

namespace opx {

class NamedCall;

enum class OpClass : std::uint8_t {
  transform,
  pairwise,
  reduce,
  statistics,
  index_reduce,
  match_condition,
  distance,
  along_axes,
  random,
  linalg,
  copy,
  host,
  encoding,
  fused
};

inline constexpr std::array op_class_names{
    "transform",  "pairwise", "reduce", "statistics", "index_reduce", "match_condition", "distance",
    "along_axes", "random",   "linalg", "copy",       "host",         "encoding",        "fused"};

constexpr const char* name_of(OpClass op_class) { return op_class_names[static_cast<std::size_t>(op_class)]; }

/// Which of the NaNs and Infs that an op writes can make it panic.
enum class Panics : std::uint8_t { always, on_new_inf, never };

/// The dtype of an elementwise op's or a reduction's result.
enum class Gives : std::uint8_t {
  same,
  part,   ///< The same, but real.
  total,  ///< The same, but integers widen to 64 bits.
  real,   ///< The same, but integers give f64.
  index,
  mask,
};

/// The values of an integer y that are an `ArithmeticError`.
enum class Refuses : std::uint8_t { nothing, zero_divisor, negative_exponent };

/// What `execute` gives.
struct Results {
  Results(Array only) { arrays.push_back(std::move(only)); }
  Results(std::vector<Array> several) : arrays(std::move(several)) {}

  std::vector<Array> arrays;
};

/// One row of the op table.
struct Op {
  const char* name;
  OpClass op_class = OpClass::transform;
  /// What its operands may be. They all have the same one, which is the op's dtype.
  DTypeSet dtypes{};
  /// Their names, and then nulls.
  std::array<const char*, input_slots> operands{"x"};
  /// Bit i is set if operand i stands apart, as a mask or indices do: its dtype is one of `apart_dtypes`.
  std::uint8_t apart = 0;
  DTypeSet apart_dtypes{};
  /// It takes one array or more, all under the first operand's name.
  bool variadic = false;
  /// A number may stand for an operand.
  bool takes_numbers = false;
  Gives gives = Gives::same;
  /// An elementwise formula, or a summation.
  FormulaId formula = 0;
  Reduction reduction = Reduction::sum;
  /// What a reduction gives for no elements.
  double of_nothing = 0;
  Panics panics = Panics::always;
  Refuses refuses = Refuses::nothing;
  /// What a test gives for every integer and bool, which it so needn't read.
  std::optional<bool> of_integers{};
  /// The routine is made for operands of different orders, so that is no penalty.
  bool takes_mixed_orders = false;
  /// On a GPU, cuBLAS or cuSOLVER runs it.
  bool needs_linalg_libraries = false;
  /// Reads the options out of `execute`'s attributes, calls `check_all_read`, and only then looks at an
  /// operand and runs the op. `ops()` relies on that order to learn the options' names.
  Results (*by_name)(NamedCall& call) = nullptr;
  /// A comma list.
  const char* nd4j = "";
  const char* summary = "";
  /// Of a random or a host's op: where the shapes allow, an element is made of one element of each operand.
  bool by_element = false;
  /// Its function hands the call to the `active_tracer`, if there is one.
  bool can_be_fused = false;
  /// What the host calls the data. Only `check` has one, in a copy of its row that lasts for the call.
  std::string_view label{};

  [[nodiscard]] constexpr std::size_t operand_count() const {
    std::size_t count = 0;
    while (count < operands.size() && operands[count] != nullptr) ++count;
    return count;
  }
  [[nodiscard]] constexpr bool stands_apart(std::size_t place) const { return ((apart >> place) & 1U) != 0; }
  [[nodiscard]] constexpr const char* operand_name(std::size_t place) const {
    return operands[variadic ? 0 : place];
  }
};

constexpr DType result_dtype(Gives gives, DType input) {
  if (gives == Gives::same) return input;
  if (gives == Gives::part) return part_dtype(input);
  if (gives == Gives::index) return DType::i64;
  if (gives == Gives::mask) return DType::boolean;
  if (dtypes::inexact.has(input)) return input;
  if (gives == Gives::real) return DType::f64;
  return dtypes::unsigned_integers.has(input) ? DType::u64 : DType::i64;
}

/// A family's row by name, found while compiling.
template <std::size_t count>
consteval const Op& row(const std::array<Op, count>& family, std::string_view name) {
  std::size_t place = 0;
  while (family.at(place).name != name) ++place;
  return family[place];
}

/// Puts a family's rows into the table as the library loads.
struct OpFamily {
  explicit OpFamily(std::span<const Op> rows) noexcept;
};

using OpTable = std::map<std::string_view, const Op*>;

/// opx's own ops, and the host's as they are now.
OpTable op_table();
/// Null if there is none.
const Op* find_op(std::string_view name);
/// False if the name is taken. The row must last as long as the process.
[[nodiscard]] bool add_host_op(const Op& op);
void remove_host_op(const Op& op);
/// For a message about a name that no op has: those that may have been meant, and where to find the rest.
std::string op_name_advice(std::string_view unknown);

}  // namespace opx
