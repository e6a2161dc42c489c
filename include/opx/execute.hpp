#pragma once

/// @file
/// Calling an op by its name, and listing the ops. This serves programs that learn their ops at run time,
/// such as interpreters and language bindings.

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "opx/array.hpp"
#include "opx/condition.hpp"
#include "opx/generator.hpp"
#include "opx/layers.hpp"
#include "opx/linalg.hpp"
#include "opx/neural.hpp"
#include "opx/shapes.hpp"

namespace opx {

/// The value of one option of `execute`. A dtype, a `Device` or an enum such as `Uplo` may also be given by
/// name, and one axis as a number.
class Attribute {
 public:
  /// Stands for the option's default.
  Attribute() = default;
  /// Holds a number.
  template <Number T>
  Attribute(const T& number) : value_(Scalar(number)) {}
  /// Holds a flag.
  Attribute(bool flag) : value_(flag) {}
  /// Holds a copy of a C string.
  Attribute(const char* text) : value_(std::string(text)) {}
  /// Holds a copy of some text.
  Attribute(std::string_view text) : value_(std::string(text)) {}
  /// Holds a string.
  Attribute(std::string text) : value_(std::move(text)) {}
  /// Holds a braced list of integers, such as `{0}`.
  Attribute(std::initializer_list<Integer> list) : value_(Dims(list)) {}
  /// Holds a vector of integers.
  Attribute(const std::vector<std::int64_t>& list) : value_(Dims(list)) {}
  /// Holds a shape or another list of integers.
  Attribute(Dims list) : value_(std::move(list)) {}
  /// Holds a list of axes, or the option's default if none were listed.
  Attribute(const Axes& axes) : value_(axes.listed() ? Value(*axes.listed()) : Value()) {}
  /// Holds a dtype.
  Attribute(DType dtype) : value_(dtype) {}
  /// Holds a condition.
  Attribute(Condition condition) : value_(std::move(condition)) {}
  /// Holds an array, such as an `out`.
  Attribute(Array array) : value_(std::move(array)) {}
  /// Holds the name "c" or "f".
  Attribute(Order order) : Attribute(order == Order::c ? "c" : "f") {}
  /// Holds the name "lower" or "upper".
  Attribute(Uplo uplo) : Attribute(uplo == Uplo::lower ? "lower" : "upper") {}
  /// Holds the name "left" or "right".
  Attribute(Side side) : Attribute(side == Side::left ? "left" : "right") {}
  /// Holds the name of a value of any other enum that is an option, such as `PadMode`.
  template <detail::HasWords Enum>
  Attribute(Enum value) : Attribute(detail::word_for(value)) {}
  /// Holds a device's name.
  Attribute(Device device) : Attribute(to_string(device)) {}
  /// Holds a random generator.
  Attribute(const Generator& generator) : value_(generator) {}

  /// Returns the value, or null if it isn't a `T`. A number is held as a `Scalar`, a list as `Dims`, and a
  /// name as a `std::string`.
  template <class T>
  [[nodiscard]] const T* get_if() const {
    return std::get_if<T>(&value_);
  }

 private:
  friend class NamedCall;
  using Value =
      std::variant<std::monostate, bool, Scalar, std::string, Dims, DType, Condition, Array, Generator>;

  Value value_;
};

/// The options of `execute`, under the names that they have in C++. An argument that isn't an array goes in
/// here too:
///
/// - A condition is "condition". Other arguments have their parameter's name, such as the "k" of `top_k` and
///   the "q" of `quantile`.
/// - A number that stands for an operand of an elementwise op has that operand's name, such as "y".
/// - The array that `assign` writes is "out".
using Attributes = std::map<std::string, Attribute, std::less<>>;

/// Runs an op by name, as in `execute("sum", {x}, {{"axes", {0}}})`. The name is the function's, with
/// "linalg.syrk" for `linalg::syrk`. An unknown op or option is a `ConfigError`.
///
/// It returns a vector of the op's results. If the function returns a struct, they are in the order of its
/// members.
OPX_API std::vector<Array> execute(std::string_view op, const std::vector<Array>& operands,
                                   const Attributes& attributes = {}, Site site = Site::here());

/// The description of one op.
struct OpInfo {
  /// The name that `execute` takes and reports show.
  std::string name;
  /// The kind of op: "transform", "pairwise", "reduce", "statistics", "index_reduce", "match_condition",
  /// "distance", "along_axes", "neural", "random", "linalg", "copy", "encoding" or "host".
  std::string op_class;
  /// The operands' names, in the order in which `execute` takes them.
  std::vector<std::string> operands;
  /// The dtypes that the op takes.
  std::vector<DType> dtypes;
  /// ND4J's names for the op, separated by commas. It is empty if ND4J has no such op.
  std::string nd4j_name;
  /// One line that says what the op computes.
  std::string summary;
  /// The names of the attributes that `execute` takes for the op.
  std::vector<std::string> options{};
};

/// Returns every op that `execute` takes, including the host ops that the program has registered, sorted by
/// name.
OPX_API std::vector<OpInfo> ops();

}  // namespace opx
