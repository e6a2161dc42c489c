#pragma once

// The way back from an op's options to `execute`'s attributes, for listeners, dumps and timing a call again.

#include <optional>
#include <type_traits>

#include "opx/execute.hpp"

namespace opx {

void put(Attributes& attributes, const char* name, Attribute value);

template <class T>
void put(Attributes& attributes, const char* name, const std::optional<T>& value) {
  if (value) put(attributes, name, *value);
}

template <class T>
void put(Attributes& attributes, const char* name, const T* value) {
  if (value != nullptr) put(attributes, name, *value);
}

/// A random op's probability.
template <class T>
requires requires(T either) { either.number(); }
void put(Attributes& attributes, const char* name, const T& value) {
  put(attributes, name, value.number() ? Attribute(*value.number()) : Attribute(value.array()));
}

/// Each member of a struct of options, by its name; but not `out`, which `Execution` knows.
template <class Options>
void put_options(Attributes& attributes, const Options& options) {
#define OPX_PUT(name) \
  if constexpr (requires { options.name; }) put(attributes, #name, options.name);
  // clang-format off
  OPX_PUT(axes) OPX_PUT(axis) OPX_PUT(keep_dims) OPX_PUT(dtype) OPX_PUT(order) OPX_PUT(ddof) OPX_PUT(condition)
  OPX_PUT(all_pairs) OPX_PUT(exclusive) OPX_PUT(reverse) OPX_PUT(rtol) OPX_PUT(atol) OPX_PUT(equal_nan)
  OPX_PUT(side) OPX_PUT(uplo) OPX_PUT(trans) OPX_PUT(conjugate) OPX_PUT(conjugate_a) OPX_PUT(conjugate_b)
  OPX_PUT(unit_diagonal) OPX_PUT(full) OPX_PUT(vectors) OPX_PUT(alpha) OPX_PUT(beta) OPX_PUT(c) OPX_PUT(s)
  OPX_PUT(low) OPX_PUT(high) OPX_PUT(loc) OPX_PUT(scale) OPX_PUT(p) OPX_PUT(n) OPX_PUT(lam) OPX_PUT(keep)
  OPX_PUT(a) OPX_PUT(b) OPX_PUT(alpha_prime)
  // clang-format on
#undef OPX_PUT
}

/// Borrows a struct of options, or a function that puts them into `Attributes`. It does no work until asked.
class OptionsRef {
 public:
  OptionsRef() = default;
  template <class Options>
  explicit OptionsRef(const Options& options)
      : options_(&options), put_([](const void* given, Attributes& attributes) {
          const Options& typed = *static_cast<const Options*>(given);
          if constexpr (std::is_invocable_v<const Options&, Attributes&>) {
            typed(attributes);
          } else {
            put_options(attributes, typed);
          }
        }) {}

  void put_into(Attributes& attributes) const {
    if (put_ != nullptr) put_(options_, attributes);
  }

 private:
  const void* options_ = nullptr;
  void (*put_)(const void* options, Attributes& attributes) = nullptr;
};

/// Options, and one more that is a parameter of the op's function.
template <class Options, class Extra>
auto options_and(const Options& options, const char* name, const Extra& extra) {
  return [&options, name, &extra](Attributes& attributes) {
    put_options(attributes, options);
    put(attributes, name, extra);
  };
}

template <class Value>
auto one_option(const char* name, const Value& value) {
  return [name, &value](Attributes& attributes) { put(attributes, name, value); };
}

}  // namespace opx
