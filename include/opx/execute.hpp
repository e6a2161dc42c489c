#pragma once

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

/// The value of one option. A dtype, a `Device` or an enum such as `Uplo` may also be
/// given by name, and one axis as a number.
class Attribute {
 public:
  /// Stands for the option's default.
  Attribute() = default;
  template <Number T>
  Attribute(const T& number) : value_(Scalar(number)) {}
  Attribute(bool flag) : value_(flag) {}
  Attribute(const char* text) : value_(std::string(text)) {}
  Attribute(std::string_view text) : value_(std::string(text)) {}
  Attribute(std::string text) : value_(std::move(text)) {}
  Attribute(std::initializer_list<Integer> list) : value_(Dims(list)) {}
  Attribute(const std::vector<std::int64_t>& list) : value_(Dims(list)) {}
  Attribute(Dims list) : value_(std::move(list)) {}
  Attribute(const Axes& axes) : value_(axes.listed() ? Value(*axes.listed()) : Value()) {}
  Attribute(DType dtype) : value_(dtype) {}
  Attribute(Condition condition) : value_(std::move(condition)) {}
  Attribute(Array array) : value_(std::move(array)) {}
  Attribute(Order order) : Attribute(order == Order::c ? "c" : "f") {}
  Attribute(Uplo uplo) : Attribute(uplo == Uplo::lower ? "lower" : "upper") {}
  Attribute(Side side) : Attribute(side == Side::left ? "left" : "right") {}
  template <detail::HasWords Enum>
  Attribute(Enum value) : Attribute(detail::word_for(value)) {}
  Attribute(Device device) : Attribute(to_string(device)) {}
  Attribute(const Generator& generator) : value_(generator) {}

  /// Returns null unless the value is a `T`. A number is held as a `Scalar`, a list as `Dims`, and a name as
  /// a `std::string`.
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

/// Options by the names that they have in C++. A condition goes in as "condition", and an elementwise op
/// takes a number under an operand's name, such as "y", in place of that array.
using Attributes = std::map<std::string, Attribute, std::less<>>;

/// Runs an op by name, as in `execute("sum", {x}, {{"axes", {0}}})`. An unknown op or option is a
/// `ConfigError`.
OPX_API std::vector<Array> execute(std::string_view op, const std::vector<Array>& operands,
                                   const Attributes& attributes = {}, Site site = Site::here());

/// One row of the op table.
struct OpInfo {
  std::string name;
  /// "transform", "pairwise", "reduce", "statistics", "index_reduce", "match_condition", "distance",
  /// "along_axes", "neural", "random", "linalg", "copy", "encoding" or "host".
  std::string op_class;
  std::vector<std::string> operands;
  std::vector<DType> dtypes;
  /// ND4J's names for the op, separated by commas. It is empty if ND4J has no such op.
  std::string nd4j_name;
  std::string summary;
  /// The names of the attributes that `execute` takes for the op.
  std::vector<std::string> options{};
};

/// Returns every op that `execute` takes, sorted by name.
OPX_API std::vector<OpInfo> ops();

}  // namespace opx
