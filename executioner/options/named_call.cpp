#include "executioner/options/named_call.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "support/process/float_mode.hpp"

namespace opx {
namespace {

/// Ends a survey of options.
struct AllAsked {};

}  // namespace

NamedCall::NamedCall(const Op& named, const std::vector<Array>& operands, const Attributes& attributes,
                     Site where)
    : op(named), site(where), operands_(operands), attributes_(attributes) {
  std::size_t arrays = op.operand_count();
  if (op.variadic) {
    if (operands.empty()) refuse_call("it takes one array or more, but was given none.");
    return;
  }
  for (std::size_t i = 0; op.takes_numbers && i < op.operand_count(); ++i) {
    if (op.stands_apart(i)) continue;
    numbers_[i] = find_number(op.operands[i]);
    if (numbers_[i] != nullptr) --arrays;
  }
  if (operands.size() != arrays) {
    refuse_call(
        fmt::format("it takes {} array(s), but was given {}. Its operands are {}.", arrays, operands.size(),
                    fmt::join(op.operands.begin(), op.operands.begin() + op.operand_count(), " and ")));
  }
}

std::vector<std::string> NamedCall::options_of(const Op& op) {
  if (op.by_name == nullptr) return {};
  const std::vector<Array> operands(op.operand_count());
  const Attributes none;
  NamedCall survey(op, operands, none, {});
  survey.surveying_ = true;
  try {
    op.by_name(survey);
  } catch (const AllAsked&) {
    // As every op's `by_name` must end here.
  }
  return {survey.asked_.begin(), survey.asked_.end()};
}

std::optional<std::int64_t> NamedCall::as_integer(const Attribute::Value& value) {
  const DefaultFloatMode float_mode;
  const Scalar* const number = std::get_if<Scalar>(&value);
  const std::optional<Constant> held = number != nullptr ? to_constant(*number, DType::i64) : std::nullopt;
  return held ? std::optional(held->as<std::int64_t>()) : std::nullopt;
}

const Scalar* NamedCall::find_number(const char* name) {
  static constexpr std::array<Scalar, 2> truth_values{false, true};
  if (const bool* const flag = std::get_if<bool>(find(name))) return &truth_values[*flag ? 1 : 0];
  return find_as<Scalar>(name, "a number");
}

void NamedCall::read(const char* name, bool& option) {
  if (const bool* const flag = find_as<bool>(name, "true or false")) option = *flag;
}

void NamedCall::read(const char* name, std::int64_t& option) {
  const Attribute::Value* const value = find(name);
  if (value == nullptr) return;
  const std::optional<std::int64_t> integer = as_integer(*value);
  if (!integer) refuse_call(fmt::format("\"{}\" must be an integer.", name));
  option = *integer;
}

void NamedCall::read(const char* name, Scalar& option) {
  if (const auto* const number = find_number(name)) option = *number;
}

void NamedCall::read(const char* name, std::uint64_t& option) {
  const Scalar* const number = find_number(name);
  if (number == nullptr) return;
  const DefaultFloatMode float_mode;
  const std::optional<Constant> held = to_constant(*number, DType::u64);
  if (!held) refuse_call(fmt::format("\"{}\" must be an integer from 0.", name));
  option = held->as<std::uint64_t>();
}

void NamedCall::read(const char* name, std::string& option) {
  if (const auto* const text = find_as<std::string>(name, "a string")) option = *text;
}

void NamedCall::read(const char* name, Dims& option) {
  const Attribute::Value* const value = find(name);
  if (value == nullptr) return;
  const std::optional<std::int64_t> only = as_integer(*value);
  option = only ? Dims{*only} : *find_as<Dims>(name, "a list of integers, such as {0}");
}

void NamedCall::read(const char* name, Axes& option) {
  std::optional<Dims> listed;
  read(name, listed);
  if (listed) option = *listed;
}

void NamedCall::read(const char* name, std::optional<DType>& option) {
  const Attribute::Value* const value = find(name);
  if (value == nullptr) return;
  const std::string* const text = std::get_if<std::string>(value);
  option = text != nullptr ? dtype_named(*text) : *find_as<DType>(name, "a DType, or the name of one");
  if (!option)
    refuse_call(fmt::format(R"("{}" is "{}". Use one of: {}.)", name, *text, to_string(dtypes::storable)));
}

void NamedCall::read(const char* name, Array& option) {
  if (const auto* const array = find_as<Array>(name, "an Array")) option = *array;
}

void NamedCall::read(const char* name, Order& option) {
  if (const auto second = is_second(name, "c", "f")) option = *second ? Order::f : Order::c;
}

void NamedCall::read(const char* name, Uplo& option) {
  if (const auto second = is_second(name, "lower", "upper")) option = *second ? Uplo::upper : Uplo::lower;
}

void NamedCall::read(const char* name, Side& option) {
  if (const auto second = is_second(name, "left", "right")) option = *second ? Side::right : Side::left;
}

const Condition& NamedCall::condition() {
  const auto* const given = find_as<Condition>("condition", "a condition, such as cond::nan()");
  static const Condition any_will_do = cond::nan();
  if (surveying_) return any_will_do;
  if (given == nullptr) refuse_call("it needs a condition. Add {\"condition\", cond::...}.");
  return *given;
}

DType NamedCall::dtype() {
  std::optional<DType> given;
  read("dtype", given);
  if (surveying_) return {};
  if (!given) refuse_call("it needs a dtype. Add {\"dtype\", DType::...}.");
  return *given;
}

Input NamedCall::input(std::size_t position) {
  if (position >= op.operand_count()) return {};
  if (numbers_[position] != nullptr) return *numbers_[position];
  return operands_[std::count(numbers_.begin(), numbers_.begin() + position, nullptr)];
}

void NamedCall::check_all_read() const {
  if (surveying_) throw AllAsked();
  if (std::cmp_equal(std::popcount(found_), attributes_.size())) return;
  std::vector<std::string> known = options_of(op);
  for (std::size_t i = op.operand_count(); op.takes_numbers && i-- > 0;) {
    if (!op.stands_apart(i)) known.insert(known.begin(), op.operands[i]);
  }
  for (const auto& [name, value] : attributes_) {
    if (std::find(known.begin(), known.end(), name) != known.end()) continue;
    refuse_call(fmt::format("it has no option \"{}\". Its options are: {}.", name,
                            known.empty() ? "none" : fmt::to_string(fmt::join(known, ", "))));
  }
}

const Attribute::Value* NamedCall::find(const char* name) {
  if (surveying_ && (asked_.empty() || asked_.back() != name)) asked_.emplace_back(name);
  std::uint64_t bit = 1;
  for (const auto& [key, attribute] : attributes_) {
    if (key[0] == name[0] && key == name) {
      found_ |= bit;
      return std::holds_alternative<std::monostate>(attribute.value_) ? nullptr : &attribute.value_;
    }
    bit <<= 1U;
  }
  return nullptr;
}

template <class T>
const T* NamedCall::find_as(const char* name, std::string_view expected) {
  const Attribute::Value* const value = find(name);
  if (value != nullptr && !std::holds_alternative<T>(*value))
    refuse_call(fmt::format("\"{}\" must be {}.", name, expected));
  return std::get_if<T>(value);
}

std::optional<bool> NamedCall::is_second(const char* name, std::string_view first, std::string_view second) {
  if (!has(name)) return std::nullopt;
  const std::string expected = fmt::format(R"("{}" or "{}")", first, second);
  const auto* const word = find_as<std::string>(name, expected);
  if (*word != first && *word != second)
    refuse_call(fmt::format(R"("{}" is "{}". It must be {}.)", name, *word, expected));
  return *word == second;
}

void NamedCall::refuse_call(std::string_view problem) const {
  refuse<ConfigError>(fmt::format("execute(\"{}\")", op.name), site, problem);
}

std::vector<Array> execute(std::string_view op, const std::vector<Array>& operands,
                           const Attributes& attributes, Site site) {
  const Op* const found = find_op(op);
  if (found == nullptr) {
    refuse<ConfigError>(fmt::format("execute(\"{}\")", op), site,
                        fmt::format("there is no such op. {}", op_name_advice(op)));
  }
  NamedCall call(*found, operands, attributes, site);
  return found->by_name(call).arrays;
}

}  // namespace opx
