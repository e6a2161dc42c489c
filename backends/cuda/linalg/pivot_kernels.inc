// These kernels handle the pivots of an LU factorisation.

/// The libraries count from 1.
__forceinline__ void count_pivots_from_zero(const PivotArguments& arguments) {
  const std::int64_t i = std::int64_t{blockIdx.x} * block_threads + threadIdx.x;
  if (i >= arguments.count) return;
  arguments.pivots[i] =
      (arguments.narrow_pivots != nullptr ? arguments.narrow_pivots[i] : arguments.pivots[i]) - 1;
}

/// Turns swaps, which depend on each other, into a permutation. A thread follows one row back through all of
/// them in a register, so no step waits for a store.
__forceinline__ void trace_swaps(const TraceArguments& arguments) {
  const std::int64_t thread = std::int64_t{blockIdx.x} * block_threads + threadIdx.x;
  const int rows = arguments.rows;
  const std::int64_t item = thread / rows;
  if (item >= arguments.items) return;
  const std::int64_t* const pivots = arguments.pivots + item * arguments.strides.item;
  const int step = arguments.backwards ? 1 : -1;
  int row = arguments.backwards ? 0 : rows - 1;
  auto source = static_cast<int>(thread - item * rows);
#pragma unroll 16
  for (int turn = 0; turn < rows; ++turn, row += step) {
    const auto other = static_cast<int>(pivots[row * arguments.strides.row]);
    source = source == row ? other : source == other ? row : source;
  }
  arguments.sources[thread] = source;
}

__forceinline__ void copy_rows(const CopyRowsArguments& arguments) {
  for_each_place(arguments.to, [&](const MatrixPlace& place) {
    MatrixPlace source = place;
    if (arguments.sources != nullptr)
      source.row = arguments.sources[place.item * arguments.item_stride + place.row];
    set_element(arguments.to, place, element_at(arguments.from, source));
  });
}
