#include "executioner/options/named_call.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <utility>

#include "support/process/float_mode.hpp"

namespace opx {

NamedCall::NamedCall(const Op& named, const std::vector<Array>& operands, const Attributes& attributes,
                     Site where)
    : op(named), site(where), operands_(operands), attributes_(attributes) {
  std::size_t arrays = op.operand_count();
  if (op.variadic) {
    if (operands.empty()) refuse_call("it takes one array or more, but was given none.");
    return;
  }
  for (std::size_t i = 0; op.takes_numbers && i < op.operand_count(); ++i) {
    if (op.has_own_dtype(i)) continue;
    numbers_[i] = find_number(op.operands[i]);
    if (numbers_[i] != nullptr) --arrays;
  }
  if (operands.size() != arrays) {
    refuse_call(
        fmt::format("it takes {} array(s), but was given {}. Its operands are {}.", arrays, operands.size(),
                    fmt::join(op.operands.begin(), op.operands.begin() + op.operand_count(), " and ")));
  }
}

std::optional<std::int64_t> NamedCall::as_integer(const Attribute::Value& value) {
  const DefaultFloatMode float_mode;
  const Scalar* const number = std::get_if<Scalar>(&value);
  const std::optional<Constant> held = number != nullptr ? to_constant(*number, DType::i64) : std::nullopt;
  return held ? std::optional(held->as<std::int64_t>()) : std::nullopt;
}

const Scalar* NamedCall::find_number(std::string_view name) {
  static constexpr std::array<Scalar, 2> truth_values{false, true};
  if (const bool* const flag = std::get_if<bool>(find(name))) return &truth_values[*flag ? 1 : 0];
  return find_as<Scalar>(name, "a number");
}

void NamedCall::read(std::string_view name, bool& option) {
  if (const bool* const flag = find_as<bool>(name, "true or false")) option = *flag;
}

void NamedCall::read(std::string_view name, std::int64_t& option) {
  const Attribute::Value* const value = find(name);
  if (value == nullptr) return;
  const std::optional<std::int64_t> integer = as_integer(*value);
  if (!integer) refuse_call(fmt::format("\"{}\" must be an integer.", name));
  option = *integer;
}

void NamedCall::read(std::string_view name, Scalar& option) {
  if (const auto* const number = find_number(name)) option = *number;
}

void NamedCall::read(std::string_view name, std::uint64_t& option) {
  const Scalar* const number = find_number(name);
  if (number == nullptr) return;
  const DefaultFloatMode float_mode;
  const std::optional<Constant> held = to_constant(*number, DType::u64);
  if (!held) refuse_call(fmt::format("\"{}\" must be an integer from 0.", name));
  option = held->as<std::uint64_t>();
}

void NamedCall::read(std::string_view name, std::string& option) {
  if (const auto* const text = find_as<std::string>(name, "a string")) option = *text;
}

void NamedCall::read(std::string_view name, Dims& option) {
  const Attribute::Value* const value = find(name);
  if (value == nullptr) return;
  const std::optional<std::int64_t> only = as_integer(*value);
  option = only ? Dims{*only} : *find_as<Dims>(name, "a list of integers, such as {0}");
}

void NamedCall::read(std::string_view name, Axes& option) {
  std::optional<Dims> listed;
  read(name, listed);
  if (listed) option = *listed;
}

void NamedCall::read(std::string_view name, std::optional<DType>& option) {
  const Attribute::Value* const value = find(name);
  if (value == nullptr) return;
  const std::string* const text = std::get_if<std::string>(value);
  option = text != nullptr ? dtype_named(*text) : *find_as<DType>(name, "a DType, or the name of one");
  if (!option)
    refuse_call(fmt::format(R"("{}" is "{}". Use one of: {}.)", name, *text, to_string(dtypes::storable)));
}

void NamedCall::read(std::string_view name, Array& option) {
  if (const auto* const array = find_as<Array>(name, "an Array")) option = *array;
}

void NamedCall::read(std::string_view name, Order& option) {
  if (const auto second = is_second(name, "c", "f")) option = *second ? Order::f : Order::c;
}

void NamedCall::read(std::string_view name, Uplo& option) {
  if (const auto second = is_second(name, "lower", "upper")) option = *second ? Uplo::upper : Uplo::lower;
}

void NamedCall::read(std::string_view name, Side& option) {
  if (const auto second = is_second(name, "left", "right")) option = *second ? Side::right : Side::left;
}

std::size_t NamedCall::place_of_word(std::string_view name, std::span<const char* const> words) {
  std::string word;
  read(name, word);
  const auto found = std::find(words.begin(), words.end(), word);
  if (found == words.end())
    refuse_call(fmt::format(R"("{}" is "{}". Use one of: {}.)", name, word, fmt::join(words, ", ")));
  return static_cast<std::size_t>(found - words.begin());
}

void NamedCall::read(std::string_view name, double& option) {
  const DefaultFloatMode float_mode;
  if (const Scalar* const number = find_number(name))
    option = call().constant(*number, DType::f64, name).as<double>();
}

void NamedCall::read(std::string_view name, Generator& option) {
  const auto* const given = find_as<Generator>(name, "a Generator");
  std::optional<std::uint64_t> seed;
  std::optional<std::uint64_t> counter;
  read(seed_name, seed);
  read(counter_name, counter);
  if (given != nullptr && (seed || counter))
    refuse_call(R"(it was given a "generator", and a "seed" or "counter" too. Pass one or the other.)");
  if (counter && !seed) refuse_call(R"("counter" needs a "seed".)");
  if (seed) option = Generator(*seed, counter.value_or(0));
  if (given != nullptr) option = *given;
}

void NamedCall::read(std::string_view name, Probability& option) {
  if (const Array* const array = std::get_if<Array>(find(name))) {
    option = *array;
  } else if (const Scalar* const number = find_number(name)) {
    option = *number;
  }
}

void NamedCall::read(std::string_view name, std::optional<Device>& option) {
  const auto* const text = find_as<std::string>(name, "a string");
  if (text == nullptr) return;
  int index = 0;
  if (const std::size_t colon = text->find(':'); colon != std::string::npos)
    std::from_chars(text->data() + colon + 1, text->data() + text->size(), index);
  option = *text == "cpu" ? Device::cpu() : Device::cuda(index);
  if (*text != "cuda" && *text != to_string(*option))
    refuse_call(fmt::format(R"("{}" is "{}". Use one of: cpu, cuda, cuda:N.)", name, *text));
}

void NamedCall::read(std::string_view name, std::optional<Condition>& option) {
  if (const auto* const given = find_as<Condition>(name, "a condition, such as cond::nan()")) option = *given;
}

Input NamedCall::input(std::size_t position) {
  if (position >= op.operand_count()) return {};
  if (numbers_[position] != nullptr) return *numbers_[position];
  return operands_[std::count(numbers_.begin(), numbers_.begin() + position, nullptr)];
}

void NamedCall::check_all_read() const {
  if (std::cmp_equal(std::popcount(found_), attributes_.size())) return;
  std::vector<std::string> known = op.by_name.attributes(op);
  for (std::size_t i = op.operand_count(); op.takes_numbers && i-- > 0;) {
    if (!op.has_own_dtype(i)) known.insert(known.begin(), op.operands[i]);
  }
  for (const auto& [name, value] : attributes_) {
    if (std::find(known.begin(), known.end(), name) != known.end()) continue;
    refuse_call(fmt::format("it has no option \"{}\". Its options are: {}.", name,
                            known.empty() ? "none" : fmt::to_string(fmt::join(known, ", "))));
  }
}

const Attribute::Value* NamedCall::find(std::string_view name) {
  std::uint64_t bit = 1;
  for (const auto& [key, attribute] : attributes_) {
    if (key == name) {
      found_ |= bit;
      return std::holds_alternative<std::monostate>(attribute.value_) ? nullptr : &attribute.value_;
    }
    bit <<= 1U;
  }
  return nullptr;
}

template <class T>
const T* NamedCall::find_as(std::string_view name, std::string_view expected) {
  const Attribute::Value* const value = find(name);
  if (value != nullptr && !std::holds_alternative<T>(*value))
    refuse_call(fmt::format("\"{}\" must be {}.", name, expected));
  return std::get_if<T>(value);
}

std::optional<bool> NamedCall::is_second(std::string_view name, std::string_view first,
                                         std::string_view second) {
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
  return found->by_name.run(call);
}

}  // namespace opx
