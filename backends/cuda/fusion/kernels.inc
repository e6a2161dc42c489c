// For each fused plan the host generates a `Chain`. Its `at` loads a run of each array with these functions,
// and only then computes the run's elements, so that all the loads are in flight together.

template <class T, int inline_capacity>
__forceinline__ const T& entry_of(const Table<T, inline_capacity>& table, int place) {
  return place < inline_capacity ? table.head[place] : table.tail[place - inline_capacity];
}

/// A run of the pass's elements: the one at position p is number `first + p * stride` of the pass.
template <int packs, int width>
struct PassRun : Run<packs, width> {
  std::uint64_t first;
  std::uint64_t stride;
};

/// Takes the coordinate on this axis out of `number`, and returns it.
__forceinline__ std::uint64_t peel(const FusedAxis& axis, std::uint64_t& number) {
  const std::uint64_t whole = number;
  number = (__umul64hi(whole, axis.multiplier) + whole) >> axis.shift;
  return whole - number * axis.extent;
}

/// Where a run lies in an array. If it goes past the end of an axis, its elements aren't evenly spaced.
struct Line {
  std::int64_t offset;
  std::int64_t stride;
  bool is_even;
};

__forceinline__ Line line_in(const FusedOperand& array, std::uint64_t first, std::uint64_t stride,
                             int last_position) {
  Line line{0, 0, true};
  for_each(array.axes, [&](const FusedAxis& axis) {
    const std::uint64_t start = peel(axis, first);
    const std::uint64_t advance = peel(axis, stride);
    line.offset += static_cast<std::int64_t>(start) * axis.step;
    line.stride += static_cast<std::int64_t>(advance) * axis.step;
    line.is_even &= start + advance * last_position < axis.extent;
  });
  line.offset += static_cast<std::int64_t>(first) * array.outer_step;
  line.stride += static_cast<std::int64_t>(stride) * array.outer_step;
  return line;
}

template <int packs, int width>
__forceinline__ Line line_in(const FusedOperand& array, const PassRun<packs, width>& run) {
  return line_in(array, run.first, run.stride, run.position(packs * width - 1));
}

// These two find each element by itself. They aren't inlined, so that all of a chain's arrays share them.

template <class T, int packs, int width>
__noinline__ Packs<T, packs, width> gather(const FusedOperand& array, std::uint64_t first,
                                           std::uint64_t stride, int gap, int count) {
  const Run<packs, width> run{{}, gap, count};
  Values<T, packs * width> loaded;
#pragma unroll 4
  for (int i = 0; i < packs * width; ++i) {
    const std::int64_t offset = line_in(array, first + run.position(i) * stride, 0, 0).offset;
    loaded.values[i] = i < count ? static_cast<const T*>(array.data)[offset] : padding<T>();
  }
  return std::bit_cast<Packs<T, packs, width>>(loaded);
}

template <class T, int packs, int width>
__noinline__ void scatter(Values<T, packs * width> results, const FusedOperand& array, std::uint64_t first,
                          int gap, int count) {
  const Run<packs, width> run{{}, gap, count};
#pragma unroll 1
  for (int i = 0; i < count; ++i)
    static_cast<T*>(array.data)[line_in(array, first + run.position(i), 0, 0).offset] = results.values[i];
}

template <class T, int packs, int width>
__forceinline__ Values<T, packs * width> chain_array(const ChainArguments& chain, int place,
                                                     const PassRun<packs, width>& run) {
  const FusedOperand& array = entry_of(chain.arrays, place);
  const Line line = line_in(array, run);
  return std::bit_cast<Values<T, packs * width>>(
      line.is_even ? load_packs<T>(Operand{array.data, {}}, line.offset, line.stride, run)
                   : gather<T, packs, width>(array, run.first, run.stride, run.gap, run.count));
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

/// A thread takes `packs` packs of `width` elements, as in `map`.
template <class Chain, int packs, int width>
__forceinline__ void fused_map(const FusedMapArguments& arguments) {
  using Out = typename Chain::Out;
  constexpr int gap = fused_crew_threads * width;
  const std::uint64_t thread = std::uint64_t{blockIdx.x} * block_threads + threadIdx.x;
  const std::int64_t first =
      thread / fused_crew_threads * (packs * gap) + thread % fused_crew_threads * width;
  if (first >= arguments.size) return;
  const PassRun<packs, width> run{
      {{}, gap, elements_in_run<packs, width>(available(first, arguments.size, packs * gap), gap)},
      static_cast<std::uint64_t>(first),
      1};
  bool finite = true;
  const Values<Out, packs* width> results = Chain::at(arguments.chain, run, finite);
  if (const Line line = line_in(arguments.z, run); line.is_even) {
    store(results, Operand{static_cast<Out*>(arguments.z.data) + line.offset, {}}, line.stride, run);
  } else {
    scatter<Out, packs, width>(results, arguments.z, run.first, gap, run.count);
  }
  flag_non_finite(arguments.chain, finite);
}

/// Computes a leaf of a reduction. If its operands would take too many registers, it goes in pieces.
template <class Chain, class In, int packs, int width>
__forceinline__ Values<In, packs * width> chain_leaf(const ChainArguments& chain, std::uint64_t first,
                                                     std::uint64_t stride, const Run<packs, width>& leaf,
                                                     bool& finite) {
  constexpr bool is_whole = Chain::array_bytes * packs * width <= most_chain_bytes;
  using Piece = PassRun < is_whole ? packs : 1, is_whole || width<4 ? width : 4>;
  Values<In, packs * width> values;
#pragma unroll
  for (int start = 0; start < packs * width; start += Piece::size) {
    const int count = leaf.count - start < Piece::size ? leaf.count - start : Piece::size;
    const auto results =
        Chain::at(chain, Piece{{{}, leaf.gap, count}, first + leaf.position(start) * stride, stride}, finite);
#pragma unroll
    for (int i = 0; i < Piece::size; ++i)
      values.values[start + i] = i < count ? convert<In>(results.values[i]) : padding<In>();
  }
  return values;
}

template <class Chain, class Reducer, class In>
__forceinline__ void fused_reduce(const FusedReduceArguments& arguments) {
  bool finite = true;
  reduce_from<Reducer, In>(arguments.reduction,
                           [&](std::int64_t offset, std::int64_t stride, const auto& run) {
                             return chain_leaf<Chain, In>(arguments.chain, offset, stride, run, finite);
                           });
  flag_non_finite(arguments.chain, finite);
}
