// What the host tells the kernels of a fused plan. Both sides compile this file.

/// As a `Dimension`, of one array.
struct FusedAxis {
  std::uint64_t extent;
  std::uint64_t multiplier;
  std::uint64_t shift;
  std::int64_t step;
};

struct FusedOperand {
  void* data;
  /// The innermost first, but for the outermost, which needs no division.
  Table<FusedAxis, 1> axes;
  std::int64_t outer_step;
};

struct ChainArguments {
  Table<FusedOperand, 4> arrays;
  /// The operands that are numbers, and the formulas' parameters.
  Table<Bits, 12> numbers;
  /// Null if nothing is watched for.
  std::int64_t* alarm;
};

inline constexpr int fused_thread_elements = 4;

struct FusedMapArguments {
  ChainArguments chain;
  FusedOperand z;
  std::int64_t size;
};

struct FusedReduceArguments {
  ChainArguments chain;
  ReduceArguments reduction;
};
