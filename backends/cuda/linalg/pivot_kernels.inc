// These kernels handle the pivots of an LU factorisation.

/// cuSOLVER counts from 1.
__forceinline__ void count_pivots_from_zero(const PivotArguments& arguments) {
  const std::int64_t i = std::int64_t{blockIdx.x} * block_threads + threadIdx.x;
  if (i < arguments.count) --arguments.pivots[i * arguments.stride];
}

/// The swaps depend on each other, so a thread makes them all, for one word of one item's column.
__forceinline__ void swap_rows(const PivotArguments& arguments) {
  const std::int64_t thread = std::int64_t{blockIdx.x} * block_threads + threadIdx.x;
  const std::int64_t column = thread / arguments.element_words % arguments.columns;
  const std::int64_t item = thread / arguments.element_words / arguments.columns;
  if (item >= arguments.items) return;
  const std::int64_t* const pivots = arguments.pivots + item * arguments.item_stride;
  unsigned* const words = arguments.words + item * arguments.strides.item +
                          column * arguments.strides.column + thread % arguments.element_words;
  for (std::int64_t turn = 0; turn < arguments.count; ++turn) {
    const std::int64_t row = arguments.backwards ? arguments.count - 1 - turn : turn;
    unsigned& one = words[row * arguments.strides.row];
    unsigned& other = words[pivots[row * arguments.stride] * arguments.strides.row];
    const unsigned held = one;
    one = other;
    other = held;
  }
}
