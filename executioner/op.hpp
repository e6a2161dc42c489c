#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "array/elements/dtypes.hpp"
#include "array/shard.hpp"
#include "backends/plans/plan.hpp"
#include "executioner/panic/cause.hpp"
#include "opx/array.hpp"
#include "support/common/flops.hpp"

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
  neural,
  random,
  linalg,
  copy,
  custom,
  encoding,
  fused
};

inline constexpr std::array op_class_names{"transform",    "pairwise",        "reduce",   "statistics",
                                           "index_reduce", "match_condition", "distance", "along_axes",
                                           "neural",       "random",          "linalg",   "copy",
                                           "host",         "encoding",        "fused"};

constexpr const char* name_of(OpClass op_class) { return op_class_names[static_cast<std::size_t>(op_class)]; }

/// Which of the NaNs and Infs that an op writes can make it panic.
enum class Panics : std::uint8_t {
  always,
  as_cast,  ///< An Inf that it makes, and a NaN or Inf that it turns into an integer.
  never,
};

/// The dtype of an elementwise op's or a reduction's result.
enum class Gives : std::uint8_t {
  same,
  part,   ///< The dtype is the same, but real.
  total,  ///< The dtype is the same, but integers widen to 64 bits.
  real,   ///< The dtype is the same, but integers give f64.
  index,
  mask,
};

/// The values of an integer y that are an `ArithmeticError`.
enum class Refuses : std::uint8_t { nothing, zero_divisor, negative_exponent };

struct Op;

/// How `execute` runs an op. by_name.hpp makes one from the op's function.
struct ByName {
  std::vector<Array> (*run)(NamedCall& call) = nullptr;
  /// Returns the names of the op's attributes, apart from numbers in the place of operands.
  std::vector<std::string> (*attributes)(const Op& op) = nullptr;
  bool takes_out = false;
};

/// One row of the op table.
struct Op {
  const char* name;
  OpClass op_class = OpClass::transform;
  /// The dtypes that the operands may have. They all have the same one, which is the op's dtype.
  DTypeSet dtypes{};
  /// The operands' names, and then nulls. A name after a null is that of an option that is an input too.
  std::array<const char*, input_slots> operands{"x"};
  /// Bit i is set if operand i has a dtype of its own, one of `own_dtypes`, as a mask or indices do.
  std::uint8_t own_dtype_mask = 0;
  DTypeSet own_dtypes{};
  /// It takes one array or more, all under the first operand's name.
  bool variadic = false;
  /// A number may stand for an operand.
  bool takes_numbers = false;
  Gives gives = Gives::same;
  /// The elementwise formula, or the summation.
  FormulaId formula = 0;
  Reduction reduction = Reduction::sum;
  /// What a reduction gives for no elements.
  double of_nothing = 0;
  /// The reduction leaves NaNs out, so a NaN result is never inherited from one.
  bool skips_nan = false;
  Panics panics = Panics::always;
  /// It only picks, negates or adds its operands, so a mask that it hands on unchecked is still one.
  bool keeps_masks = false;
  /// It writes, and checks, only some elements of its first operand, and the others keep their values.
  bool writes_in_part = false;
  Refuses refuses = Refuses::nothing;
  /// The answer that a test gives for every integer and bool, which it therefore needn't read.
  std::optional<bool> of_integers{};
  /// The op only copies, so copying an operand first can gain nothing.
  bool only_copies = false;
  /// The routine is made for operands of different orders, so that is no penalty.
  bool takes_mixed_orders = false;
  /// On a GPU, cuBLAS or cuSOLVER runs it.
  bool needs_linalg_libraries = false;
  /// The name under which `execute` takes the one parameter that is neither an operand nor an option.
  const char* argument = nullptr;
  ByName by_name{};
  /// The op's names in ND4J, separated by commas.
  const char* nd4j = "";
  const char* summary = "";
  /// What a panic's message says of a NaN or Inf that the op made.
  Causes causes{};
  /// This counts a real routine's operations, and a complex one's are `complex_cost` times as many.
  flops::Count flops = nullptr;
  std::uint8_t complex_cost = 4;
  Sharding sharding = Sharding::refused;
  Merging merging = Merging::none;
  Items items{};
  /// A comparison also takes text, and holds where the strings' order passes this test.
  bool (*holds_for_text)(std::partial_ordering order) = nullptr;
  /// For a random or custom op: where the shapes allow, an element comes from one element of each operand.
  bool by_element = false;
  /// Its body gives `dispatch` a step, so the profile may suggest fusing it.
  bool can_be_fused = false;
  /// The program's name for the data. Only `check` has one, in a copy of its row that lasts for the call.
  std::string_view label{};

  [[nodiscard]] constexpr std::size_t operand_count() const {
    std::size_t count = 0;
    while (count < operands.size() && operands[count] != nullptr) ++count;
    return count;
  }
  [[nodiscard]] constexpr bool has_own_dtype(std::size_t place) const {
    return ((own_dtype_mask >> place) & 1U) != 0;
  }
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

/// Finds a family's row by name, at compile time.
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

/// Returns opx's own ops, and the custom ops that are registered now.
OpTable op_table();
/// Returns null if there is none.
const Op* find_op(std::string_view name);
/// Returns false if the name is taken. The row must last as long as the process.
[[nodiscard]] bool add_custom_op(const Op& op);
void remove_custom_op(const Op& op);
/// Returns the advice for a name that no op has: those that may have been meant, and where to find the rest.
std::string op_name_advice(std::string_view unknown);

}  // namespace opx
