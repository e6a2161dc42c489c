#pragma once

// An op's options are turned back into `execute`'s attributes for listeners, dumps and timing a call again.

#include <string_view>
#include <type_traits>

#include "executioner/op.hpp"
#include "executioner/options/fields.hpp"
#include "opx/execute.hpp"
#include "opx/random.hpp"

namespace opx {

/// Skips a handle to nothing, and an array that the op writes, which `Execution` knows.
void put(Attributes& attributes, std::string_view name, Attribute value);

template <class T>
void put_field(Attributes& attributes, std::string_view name, const T& value) {
  // A call may be run again on any device, and a random op puts its generator's seed and counter itself.
  if constexpr (std::is_same_v<T, Device> || std::is_same_v<T, Generator>) {
    return;
  } else if constexpr (requires { value.value(); }) {
    if (value) put_field(attributes, name, *value);
  } else if constexpr (std::is_same_v<T, Probability>) {
    put(attributes, name, value.number() ? Attribute(*value.number()) : Attribute(value.array()));
  } else {
    put(attributes, name, value);
  }
}

struct NoOptions {};
inline constexpr NoOptions no_options;

/// Borrows an op's options, and does no work until they are asked for.
class OptionsRef {
 public:
  OptionsRef() = default;
  /// `options` is a struct with `OPX_FIELDS`, or a function that puts them into `Attributes`.
  template <class Options>
  explicit OptionsRef(const Options& options) : options_(&options), put_(put_all<Options, NoOptions>) {}
  /// `argument` is the value of the row's `argument`.
  template <class Options, class Argument>
  OptionsRef(const Options& options, const Argument& argument)
      : options_(&options), argument_(&argument), put_(put_all<Options, Argument>) {}

  void put_into(Attributes& attributes, const Op& op) const {
    if (put_ != nullptr) put_(*this, attributes, op);
  }

 private:
  template <class Options, class Argument>
  static void put_all(const OptionsRef& self, Attributes& attributes, const Op& op) {
    const Options& options = *static_cast<const Options*>(self.options_);
    if constexpr (HasFields<Options>) {
      for_each_field(options,
                     [&](std::string_view name, const auto& value) { put_field(attributes, name, value); });
    } else if constexpr (!std::is_same_v<Options, NoOptions>) {
      options(attributes);
    }
    if constexpr (!std::is_same_v<Argument, NoOptions>)
      put_field(attributes, op.argument, *static_cast<const Argument*>(self.argument_));
  }

  const void* options_ = nullptr;
  const void* argument_ = nullptr;
  void (*put_)(const OptionsRef& self, Attributes& attributes, const Op& op) = nullptr;
};

}  // namespace opx
