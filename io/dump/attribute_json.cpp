#include "io/dump/attribute_json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <stdexcept>
#include <vector>

#include "array/elements/constant.hpp"
#include "array/elements/dtypes.hpp"
#include "support/process/float_mode.hpp"

namespace opx {
namespace {

using nlohmann::json;

// Floats are text, since JSON has no NaN, Inf or long double.

json number_to_json(std::int64_t number) { return {{"signed", number}}; }
json number_to_json(std::uint64_t number) { return {{"unsigned", number}}; }
json number_to_json(float number) { return {{"f32", fmt::to_string(number)}}; }
json number_to_json(double number) { return {{"f64", fmt::to_string(number)}}; }
json number_to_json(const std::complex<long double>& number) {
  const DefaultLongDoubleMode float_mode;
  return {{"complex", {fmt::format("{:.36g}", number.real()), fmt::format("{:.36g}", number.imag())}}};
}

json scalar_to_json(const Scalar& scalar) {
  return std::visit([](const auto& number) { return number_to_json(number); },
                    detail::ScalarAccess::value(scalar));
}

template <class Float>
Float float_from(const json& stored) {
  const auto& text = stored.get_ref<const std::string&>();
  Float number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || *end != 0) throw std::invalid_argument("a number of its options can't be read");
  return number;
}

Scalar scalar_from(const json& stored) {
  if (stored.contains("signed")) return stored["signed"].get<std::int64_t>();
  if (stored.contains("unsigned")) return stored["unsigned"].get<std::uint64_t>();
  if (stored.contains("f32")) return float_from<float>(stored["f32"]);
  if (stored.contains("f64")) return float_from<double>(stored["f64"]);
  const DefaultLongDoubleMode float_mode;
  const json& parts = stored.at("complex");
  return std::complex(float_from<long double>(parts.at(0)), float_from<long double>(parts.at(1)));
}

/// The names are in the order of `detail::Test`.
constexpr auto test_names = std::to_array<std::string_view>(
    {"eps_equals", "eps_not_equals", "less", "greater", "less_equal", "greater_equal", "abs_less",
     "abs_greater", "infinite", "nan", "equal", "not_equal", "abs_greater_equal", "abs_less_equal", "finite",
     "not_finite"});

}  // namespace

/// A condition is a flat list, in which "and", "or" and "not" follow what they apply to.
struct detail::ConditionAccess {
  static void append(const Condition& condition, json& terms) {
    if (condition.parts_) {
      append(condition.parts_->first, terms);
      append(condition.parts_->second, terms);
      terms.push_back(condition.join_ == Condition::Join::both ? "and" : "or");
    } else {
      terms.push_back({{"test", test_names.at(static_cast<std::size_t>(condition.test_))},
                       {"value", scalar_to_json(condition.value_)},
                       {"epsilon", fmt::to_string(condition.epsilon_)}});
    }
    if (condition.negated_) terms.push_back("not");
  }
};

namespace {

Condition condition_from(const json& terms) {
  std::vector<Condition> stack;
  const auto pop = [&stack] {
    if (stack.empty()) throw std::invalid_argument("its condition lacks a term");
    Condition top = stack.back();
    stack.pop_back();
    return top;
  };
  for (const json& term : terms) {
    if (term == "not") {
      stack.push_back(!pop());
    } else if (term == "and" || term == "or") {
      const Condition right = pop();
      const Condition left = pop();
      stack.push_back(term == "and" ? left && right : left || right);
    } else {
      const auto* const name = std::ranges::find(test_names, term.at("test").get<std::string>());
      if (name == test_names.end()) throw std::invalid_argument("its condition has an unknown test");
      stack.emplace_back(static_cast<detail::Test>(name - test_names.begin()), scalar_from(term.at("value")),
                         float_from<double>(term.at("epsilon")));
    }
  }
  return pop();
}

}  // namespace

json io::to_json(const Attribute& attribute) {
  if (const auto* const flag = attribute.get_if<bool>()) return {{"bool", *flag}};
  if (const auto* const number = attribute.get_if<Scalar>()) return scalar_to_json(*number);
  if (const auto* const text = attribute.get_if<std::string>()) return {{"text", *text}};
  if (const auto* const list = attribute.get_if<Dims>())
    return {{"list", std::vector(list->begin(), list->end())}};
  if (const auto* const dtype = attribute.get_if<DType>()) return {{"dtype", to_string(*dtype)}};
  if (const auto* const condition = attribute.get_if<Condition>()) {
    json terms;
    detail::ConditionAccess::append(*condition, terms);
    return {{"condition", terms}};
  }
  return nullptr;
}

Attribute io::attribute_from(const json& stored) {
  if (stored.is_null()) return {};
  if (stored.contains("bool")) return stored["bool"].get<bool>();
  if (stored.contains("text")) return stored["text"].get<std::string>();
  if (stored.contains("list")) return stored["list"].get<std::vector<std::int64_t>>();
  if (stored.contains("dtype")) return stored_dtype(stored["dtype"]);
  if (stored.contains("condition")) return condition_from(stored["condition"]);
  return scalar_from(stored);
}

DType io::stored_dtype(const json& name) {
  if (const std::optional<DType> dtype = dtype_named(name.get<std::string>())) return *dtype;
  throw std::invalid_argument("it names an unknown dtype");
}

}  // namespace opx
