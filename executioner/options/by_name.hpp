#pragma once

// `execute` calls an op's function through these. Each parameter's type says where its value comes from:
//   Call, Site                       the call itself
//   Array, std::vector<Array>        the next operand, or all of them
//   a struct with OPX_FIELDS         an attribute for each member
//   anything else                    the attribute that the row names as its `argument`

#include <cstddef>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include "executioner/options/fields.hpp"
#include "executioner/options/named_call.hpp"

namespace opx {

/// Returns an op's results as a list. Each struct of results, such as `Svd`, has an overload of its own.
inline std::vector<Array> results_of(Array only) {
  std::vector<Array> results;
  results.push_back(std::move(only));
  return results;
}
inline std::vector<Array> results_of(std::vector<Array> several) { return several; }

template <class T>
concept PartOfCall = std::is_same_v<T, Call> || std::is_same_v<T, Site> || std::is_same_v<T, Array> ||
    std::is_same_v<T, std::vector<Array>>;

template <class T>
decltype(auto) value_of_parameter(NamedCall& call, std::size_t& next_operand) {
  if constexpr (std::is_same_v<T, Call>) {
    return call.call();
  } else if constexpr (std::is_same_v<T, Site>) {
    return call.site;
  } else if constexpr (std::is_same_v<T, Array>) {
    return call.array(next_operand++);
  } else if constexpr (std::is_same_v<T, std::vector<Array>>) {
    return call.operands();
  } else if constexpr (HasFields<T>) {
    T options;
    for_each_field(options, [&](std::string_view name, auto& field) { call.read(name, field); });
    return options;
  } else if constexpr (std::is_same_v<T, Axes> || requires(T maybe) { maybe.value(); }) {
    T argument;
    call.read(call.op.argument, argument);
    return argument;
  } else {
    return call.required<T>(call.op.argument);
  }
}

template <class T>
void list_attributes_of_parameter(const Op& op, std::vector<std::string>& names) {
  if constexpr (HasFields<T>) {
    const T options;
    for_each_field(options, [&]<class Field>(std::string_view name, const Field& /*value*/) {
      names.emplace_back(name);
      if (std::is_same_v<Field, Generator>)
        names.insert(names.end(), {NamedCall::seed_name, NamedCall::counter_name});
    });
  } else if constexpr (!PartOfCall<T>) {
    names.emplace_back(op.argument);
  }
}

template <auto function, class Result, class... Parameters>
consteval ByName by_name_of(Result (* /*function*/)(Parameters...)) {
  return {
      .run =
          [](NamedCall& call) {
            std::size_t next = 0;
            // Braces evaluate from left to right.
            const std::tuple<decltype(value_of_parameter<std::decay_t<Parameters>>(call, next))...> values{
                value_of_parameter<std::decay_t<Parameters>>(call, next)...};
            call.check_all_read();
            return results_of(std::apply(function, values));
          },
      .attributes =
          [](const Op& op) {
            std::vector<std::string> names;
            (list_attributes_of_parameter<std::decay_t<Parameters>>(op, names), ...);
            return names;
          },
      .takes_out = (HasOut<Parameters> || ...)};
}

/// Makes a row's `by_name` from the op's function.
template <auto function>
inline constexpr ByName calling = by_name_of<function>(function);

}  // namespace opx
