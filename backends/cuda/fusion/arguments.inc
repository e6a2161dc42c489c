// These are the arguments of the fused kernels. Both the host and the device compile this file.

/// A `Dimension` with the step of just one array.
struct FusedAxis {
  std::uint64_t extent;
  std::uint64_t multiplier;
  std::uint64_t shift;
  std::int64_t step;
};

struct FusedOperand {
  void* data;
  /// The axes, innermost first. The outermost is left out, since it needs no division.
  Table<FusedAxis, 1> axes;
  std::int64_t outer_step;
};

struct ChainArguments {
  Table<FusedOperand, 4> arrays;
  /// The operands that are numbers, and the formulas' parameters.
  Table<Bits, 12> numbers;
  /// Is set if a value isn't finite. It is null if nothing is watched for.
  std::int64_t* non_finite_flag;
};

/// In `fused_map`, this many neighbouring threads take neighbouring packs, which fill a cache line.
inline constexpr int fused_crew_threads = 8;

/// A thread holds up to this many bytes of a chain's arrays at once, so that they stay in registers.
inline constexpr int most_chain_bytes = 192;

struct FusedMapArguments {
  ChainArguments chain;
  FusedOperand z;
  std::int64_t size;
};

struct FusedReduceArguments {
  ChainArguments chain;
  ReduceArguments reduction;
};
