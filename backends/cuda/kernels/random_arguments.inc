// What the host tells the random kernels.

/// The neighbouring elements that a thread of `draw` takes: those of one block of Philox, in f32.
inline constexpr int draws_in_a_thread = formulas::draws::block_words;

/// As `opx::RandomPlan`. A null pointer stands for a view that the plan lacks.
struct RandomArguments {
  formulas::draws::Draw draw;
  /// Each element is a place, and its number is its row-major index.
  Space elements;
  const void* x;
  const void* y;
  void* z;
  /// Their places in `DType`.
  int input_dtype;
  int z_dtype;

  const void* pool;
  /// `choice` moves an element as `parts` unsigned integers of `z_dtype`. The stride counts those.
  std::int64_t pool_stride;
  int parts;
  const double* totals;
};
