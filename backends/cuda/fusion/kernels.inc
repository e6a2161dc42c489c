// For each fused plan the host generates a `Chain`, whose `at` computes one element with these functions.

template <class T, int inline_capacity>
__forceinline__ T entry_of(const Table<T, inline_capacity>& table, int place) {
  if (place < inline_capacity) return table.head[place];
  return table.tail[place - inline_capacity];
}

template <class T>
__forceinline__ T& element_of(const FusedOperand& array, std::uint64_t number) {
  std::int64_t offset = 0;
  for_each(array.axes, [&](const FusedAxis& axis) {
    const std::uint64_t quotient = (__umul64hi(number, axis.multiplier) + number) >> axis.shift;
    offset += static_cast<std::int64_t>(number - quotient * axis.extent) * axis.step;
    number = quotient;
  });
  return static_cast<T*>(array.data)[offset + static_cast<std::int64_t>(number) * array.outer_step];
}

template <class T>
__forceinline__ T chain_array(const ChainArguments& chain, int place, std::int64_t number) {
  return element_of<T>(entry_of(chain.arrays, place), number);
}

template <class T>
__forceinline__ T chain_number(const ChainArguments& chain, int place) {
  return from_bits<T>(entry_of(chain.numbers, place));
}

/// `first_parameter` is an index into `chain.numbers`, or -1 if the parameters are all 0.
template <class F, class Given, class Out, class... Inputs>
__forceinline__ Out chain_formula(const ChainArguments& chain, int first_parameter, Inputs... inputs) {
  using Number = std::conditional_t<std::is_same_v<Given, bool>, std::uint8_t, Widened<Given>>;
  const auto parameter = [&](int place) {
    return computable(first_parameter < 0 ? from_bits<Number>(Bits{})
                                          : chain_number<Number>(chain, first_parameter + place));
  };
  const decltype(parameter(0)) parameters[]{parameter(0), parameter(1), parameter(2)};
  return stored<Out>(formulas::evaluate<F>(parameters, computable(convert<Number>(inputs))...));
}

__forceinline__ void flag_non_finite(const ChainArguments& chain, bool finite) {
  if (!finite && chain.non_finite_flag != nullptr)
    atomicOr(reinterpret_cast<unsigned*>(chain.non_finite_flag), 1U);
}

template <class Chain>
__forceinline__ void fused_map(const FusedMapArguments& arguments) {
  using Out = typename Chain::Out;
  const std::int64_t first = std::int64_t{blockIdx.x} * block_threads * fused_thread_elements + threadIdx.x;
  bool finite = true;
  // All results are computed before any is stored, so that the loads are in flight together.
  Out results[fused_thread_elements]{};
#pragma unroll
  for (int i = 0; i < fused_thread_elements; ++i) {
    const std::int64_t number = first + i * block_threads;
    if (number < arguments.size) results[i] = Chain::at(arguments.chain, number, finite);
  }
#pragma unroll
  for (int i = 0; i < fused_thread_elements; ++i) {
    const std::int64_t number = first + i * block_threads;
    if (number < arguments.size) element_of<Out>(arguments.z, number) = results[i];
  }
  flag_non_finite(arguments.chain, finite);
}

template <class Chain, class Reducer, class In>
__forceinline__ void fused_reduce(const FusedReduceArguments& arguments) {
  bool finite = true;
  reduce_from<Reducer, In>(
      arguments.reduction, [&](std::int64_t offset, std::int64_t stride, const auto& run) {
        Values<In, pack_bytes / sizeof(In) * packs_in_a_leaf(sizeof(In))> values;
        int i = 0;
#pragma unroll
        for (In& value : values.values) {
          value = i < run.count
                      ? convert<In>(Chain::at(arguments.chain, offset + run.position(i) * stride, finite))
                      : convert<In>(1.0F);
          ++i;
        }
        return values;
      });
  flag_non_finite(arguments.chain, finite);
}
