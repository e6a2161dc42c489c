#pragma once

// The options of the random ops, from `execute`'s attributes.

#include <charconv>
#include <optional>
#include <string>

#include "executioner/options/named_call.hpp"
#include "opx/random.hpp"

namespace opx::random_options {

inline void read_generator(NamedCall& call, Generator& generator) {
  const auto* const given = call.find("generator");
  std::optional<std::uint64_t> seed;
  std::optional<std::uint64_t> counter;
  call.read("seed", seed);
  call.read("counter", counter);
  if (given != nullptr && (seed || counter))
    call.refuse_call(R"(it was given a "generator", and a "seed" or "counter" too. Pass one or the other.)");
  if (counter && !seed) call.refuse_call(R"("counter" needs a "seed".)");
  if (seed) generator = Generator(*seed, counter.value_or(0));
  if (given == nullptr) return;
  if (!std::holds_alternative<Generator>(*given)) call.refuse_call(R"("generator" must be a Generator.)");
  generator = std::get<Generator>(*given);
}

inline void read_device(NamedCall& call, std::optional<Device>& device) {
  std::optional<std::string> name;
  call.read("device", name);
  if (!name) return;
  int index = 0;
  if (const std::size_t colon = name->find(':'); colon != std::string::npos)
    std::from_chars(name->data() + colon + 1, name->data() + name->size(), index);
  device = *name == "cpu" ? Device::cpu() : Device::cuda(index);
  if (*name != "cuda" && *name != to_string(*device))
    call.refuse_call(fmt::format(R"("device" is "{}". Use one of: cpu, cuda, cuda:N.)", *name));
}

inline void read_probability(NamedCall& call, Probability& p) {
  if (const Array* const array = std::get_if<Array>(call.find("p"))) {
    p = *array;
    return;
  }
  Scalar number = *p.number();
  call.read("p", number);
  p = number;
}

inline void read_parameters(NamedCall& call, UniformOptions& options) {
  call.read("low", options.low);
  call.read("high", options.high);
}
inline void read_parameters(NamedCall& call, NormalOptions& options) {
  call.read("loc", options.loc);
  call.read("scale", options.scale);
}
inline void read_parameters(NamedCall& call, ExponentialOptions& options) {
  call.read("scale", options.scale);
}
inline void read_parameters(NamedCall& call, GammaOptions& options) {
  call.read("alpha", options.alpha);
  call.read("scale", options.scale);
}
inline void read_parameters(NamedCall& call, BernoulliOptions& options) { read_probability(call, options.p); }
inline void read_parameters(NamedCall& call, BinomialOptions& options) {
  call.read("n", options.n);
  read_probability(call, options.p);
}
inline void read_parameters(NamedCall& call, PoissonOptions& options) { call.read("lam", options.lam); }
inline void read_parameters(NamedCall& call, RandintOptions& options) {
  call.read("low", options.low);
  call.read("high", options.high);
}
inline void read_parameters(NamedCall& call, ChoiceOptions& options) { call.read("p", options.p); }
inline void read_parameters(NamedCall& call, DropoutOptions& options) { call.read("keep", options.keep); }
inline void read_parameters(NamedCall& call, AlphaDropoutOptions& options) {
  call.read("keep", options.keep);
  call.read("a", options.a);
  call.read("b", options.b);
  call.read("alpha_prime", options.alpha_prime);
}
inline void read_parameters(NamedCall& call, ProbabilisticMergeOptions& options) {
  call.read("p", options.p);
}

template <class Options>
Options read_options(NamedCall& call) {
  Options options;
  read_parameters(call, options);
  read_generator(call, options.generator);
  if constexpr (requires { options.dtype; }) {
    call.read("dtype", options.dtype);
    call.read("order", options.order);
    read_device(call, options.device);
  }
  call.read("out", options.out);
  call.check_all_read();
  return options;
}

}  // namespace opx::random_options
