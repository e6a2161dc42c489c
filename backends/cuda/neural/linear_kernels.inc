// A task is one element of the result. It takes one thread if cuBLAS has computed the sums, and else a group.

#pragma once

#include "backends/cuda/neural/row_threads.inc"

namespace opx::cuda {

/// The members are those of `opx::Activation`, in its order.
enum class LinearActivation : std::uint8_t { none, relu, gelu, gelu_tanh, swish, tanh, sigmoid };

/// See `opx::LinearPlan`.
struct LinearArguments {
  LayerMatrix x;
  LayerMatrix weight;
  LayerMatrix bias;
  const void* sums;
  LayerMatrix z;
  std::int64_t columns;
  std::int64_t depth;
  TaskGroups groups;
  LinearActivation activation;
  Checker checker;
};

#ifdef OPX_DEVICE_CODE

template <class T>
__forceinline__ T activated(LinearActivation activation, T value) {
  switch (activation) {
    case LinearActivation::relu: return formulas::Relu::apply(value, T{0});
    case LinearActivation::gelu: return formulas::Gelu::apply(value, T{0});
    case LinearActivation::gelu_tanh: return formulas::PreciseGelu::apply(value);
    case LinearActivation::swish: return formulas::Swish::apply(value);
    case LinearActivation::tanh: return formulas::Tanh::apply(value);
    case LinearActivation::sigmoid: return formulas::Sigmoid::apply(value);
    default: return value;
  }
}

/// Multiplies a row of an f32 x by a row of a 16-bit weight, which it widens in registers.
template <class T>
__forceinline__ T widening_dot(const LinearArguments& arguments, const TaskThread& thread, std::int64_t row,
                               std::int64_t column) {
  const T* const x = static_cast<const T*>(arguments.x.data) + row * arguments.x.steps.row;
  T sum = 0;
  const auto add_products = [&](auto type) {
    const auto* const weight =
        static_cast<const decltype(type)*>(arguments.weight.data) + column * arguments.weight.steps.row;
    for (std::int64_t i = thread.lane; i < arguments.depth; i += thread.lanes)
      sum = formulas::mul_add(x[i * arguments.x.steps.column],
                              widen(weight[i * arguments.weight.steps.column]), sum);
  };
  if (thread.has_task) visit_among(arguments.weight.dtype, add_products, Float16{}, BFloat16{});
  return thread.join_group(sum, [](T left, T right) { return left + right; });
}

template <class T>
__forceinline__ void finish_linear(const LinearArguments& arguments) {
  const TaskThread thread(arguments.groups);
  const std::int64_t row = thread.task / arguments.columns;
  const std::int64_t column = thread.task % arguments.columns;
  T value = 0;
  if constexpr (std::is_same_v<T, float>) {
    if (arguments.sums == nullptr) value = widening_dot<T>(arguments, thread, row, column);
  }
  if (!thread.has_task || thread.lane != 0) return;
  if (arguments.sums != nullptr) value = static_cast<const T*>(arguments.sums)[thread.task];
  const LayerMatrix& biases = arguments.bias;
  const T bias =
      biases.data != nullptr ? read_float<T>(biases.data, biases.dtype, column * biases.steps.column) : -T{0};
  value += bias;

  // A partial sum may have overflowed, and the activation would hide that.
  double worst_x = 0;
  double worst_weight = 0;
  if (!is_finite(value)) {
    layers::UnboundedSum sum;
    sum.add(bias, 1);
#pragma unroll 1
    for (std::int64_t i = 0; i < arguments.depth && !layers::is_nan(worst_x); ++i) {
      const auto x =
          read_float<double>(arguments.x.data, arguments.x.dtype, offset_in(arguments.x, 0, row, i));
      const auto weight = read_float<double>(arguments.weight.data, arguments.weight.dtype,
                                             offset_in(arguments.weight, 0, column, i));
      worst_x = layers::worse(worst_x, x);
      worst_weight = layers::worse(worst_weight, weight);
      sum.add(x, weight);
    }
    value = static_cast<T>(sum.times(1));
  }
  const NonFiniteBits stored_bits =
      write_float(arguments.z.data, arguments.z.dtype, offset_in(arguments.z, 0, row, column),
                  activated(arguments.activation, value));
  if (stored_bits == 0 || arguments.checker.evidence == nullptr) return;
  report(arguments.checker, {thread.task,
                             stored_bits,
                             {non_finites_of(worst_x), non_finites_of(worst_weight), non_finites_of(bias), 0},
                             0,
                             0});
}

#endif

}  // namespace opx::cuda
