// The host and the device both compile these kernel arguments, so they agree on layouts and constants.

inline constexpr int block_threads = 256;
inline constexpr int warp_threads = 32;

/// A pack is the neighbouring elements that a thread loads at once: 128 bits of the widest operand.
inline constexpr int pack_bytes = 16;

/// A launch costs more the larger its arguments are, so a list's rare long tail is in device memory.
template <class T, int inline_capacity>
struct Table {
  T head[inline_capacity];
  const T* tail;
  int size;
};

/// The offset slots are x, y, w, z and the row-major index, as in a plan's axis.
inline constexpr int result_slot = 3;
inline constexpr int index_slot = 4;
inline constexpr int offset_count = 5;

struct Dimension {
  std::uint64_t extent;
  /// Below 2^63, n / extent is (n + the high half of n * multiplier) >> shift.
  std::uint64_t multiplier;
  std::uint64_t shift;
  std::int64_t steps[offset_count];
};

/// A numbered grid of places, such as spans or tiles. The number counts through the columns first.
struct Space {
  std::int64_t size;
  Dimension columns;
  Dimension rows;
  Table<Dimension, 2> outer;
};

/// A loop cut into runs. A run is the few packs of one row that one thread handles, so it computes their
/// offsets once. A span is the interleaved runs of 2^crew_bits neighbouring threads.
struct Runs {
  Space spans;
  int crew_bits;
  std::int64_t row_length;
  /// The strides from one element of a row to the next.
  std::int64_t strides[offset_count];
};

/// The bytes of one element.
struct Bits {
  std::uint64_t words[2];
};

struct Operand {
  /// This is null if the operand is a number.
  void* data;
  Bits number_bits;
};

struct Interval {
  std::uint64_t low_bits;
  std::uint64_t high_bits;
};

/// The device's form of `opx::Intervals`.
struct IntervalSet {
  Table<Interval, 3> intervals;
  bool inverted;
};

/// A mask of the kinds of non-finite value that occur among some values.
using NonFiniteBits = unsigned;
inline constexpr NonFiniteBits negative_infinity = 1;
inline constexpr NonFiniteBits positive_infinity = 2;
inline constexpr NonFiniteBits not_a_number = 4;
inline constexpr int non_finite_bits = 3;

/// The first bad element is recorded with no lock. Its data is cut into pieces, and each word is the atomic
/// maximum of (the complement of the index, then a piece), so that the same element wins every word.
inline constexpr int piece_bits = 16;
inline constexpr std::uint64_t piece_mask = (1U << piece_bits) - 1;
/// One piece holds the `NonFiniteBits` of the value and of four operands; eight hold x and y as doubles.
inline constexpr int piece_count = 9;

/// The findings of one op's kernels. They start as zeros.
struct Evidence {
  unsigned long long nan_count;
  unsigned long long inf_count;
  unsigned long long negative_inf_count;
  unsigned long long first[piece_count];
  /// The bits of `opx::NonFiniteSources`.
  unsigned sources_seen;
};

/// The device's form of `opx::Watch`.
struct Checker {
  /// This is null if nothing is watched for.
  Evidence* evidence;
  /// This flag is in host memory, so that the host needs no copy to learn that there is no evidence.
  unsigned* flag;
  bool nan;
  bool inf;
  bool only_new;
  bool overflowed[3];
  std::uint8_t intended;
};

/// A pack of bytes takes as many registers as two others.
constexpr int packs_in_a_map_run(int element_bytes) { return element_bytes == 1 ? 1 : 2; }
inline constexpr int tile_columns = 32;
inline constexpr int tile_rows = 64;

struct MapArguments {
  Operand operands[4];
  /// If the kernel has several formulas, this is the index in their family of the one to apply.
  int formula;
  /// See `opx::MapPlan::has_wide_numbers`.
  bool has_wide_numbers;
  Bits parameters[3];
  /// For `transpose`, the spans are tiles.
  Runs runs;
  std::int64_t first_index;
  IntervalSet condition;
  Checker checker;
};

struct TransposeArguments {
  MapArguments map;
  std::int64_t column_length;
  std::int64_t row_strides[offset_count];
  /// Whether x, and y, is denser down a tile's columns, and so is read that way.
  bool turned[2];
};

/// A leaf is a reduction's run.
constexpr int packs_in_a_leaf(int element_bytes) { return element_bytes < 4 ? element_bytes : 4; }
inline constexpr int partials_in_flight = 4;
/// No reducer's partial result is larger.
inline constexpr int partial_bytes = 80;

/// What a reduction asks about the elements that meet a condition.
enum class Question : std::uint8_t { how_many, all, first, last };

/// In one pass, a block reduces one chunk of each of its results, with 2^lane_bits threads to a result.
struct ReduceArguments {
  Operand x;
  Operand y;
  /// The leaves of one TAD.
  Runs reduced;
  /// If this isn't null, the pass reads the previous pass's partial results instead of x.
  const void* earlier;
  /// The number of leaves or partial results in each result, and in each chunk.
  std::int64_t items;
  std::int64_t chunk_items;
  std::uint32_t chunks;
  int lane_bits;
  /// Whether neighbouring threads share a result. Otherwise they have neighbouring results.
  bool along;

  /// If this isn't null, the pass writes partial results here instead of z.
  void* partials;
  Space kept;
  std::int64_t first_index;
  void* z;
  /// The index of z's dtype in `DType`.
  int z_dtype;
  /// A variance is divided by this.
  double divisor;
  bool takes_root;
  Question question;
  int summation;
  double parameter;
  /// The kinds of non-finite element that the panic check counts as present in an operand.
  NonFiniteBits counted_non_finites;
  /// The number of elements in one TAD.
  std::int64_t length;
  IntervalSet condition;
  Checker checker;
};

/// These bytes travel as kernel arguments, so that the host needn't wait until they have been copied.
struct WriteArguments {
  unsigned char* target;
  int size;
  unsigned char bytes[1024];
};
