// What the host tells a kernel. Both sides compile this file, so they agree on the layout and the constants.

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

/// x, y, w, z and the row-major index, as in a plan's axis.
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

/// Numbered places, such as spans or tiles. The number counts through the columns first.
struct Space {
  std::int64_t size;
  Dimension columns;
  Dimension rows;
  Table<Dimension, 2> outer;
};

/// A loop in runs. A run is the few packs of one row that a thread takes together, so that it works out where
/// they are only once. The runs of 2^crew_bits neighbouring threads interleave, and make up a span.
struct Runs {
  Space spans;
  int crew_bits;
  std::int64_t row_length;
  /// From one element of a row to the next.
  std::int64_t strides[offset_count];
};

/// The bytes of one element.
struct Bits {
  std::uint64_t words[2];
};

struct Operand {
  /// Null for a number.
  void* data;
  Bits number_bits;
};

struct Interval {
  std::uint64_t low_bits;
  std::uint64_t high_bits;
};

/// As `opx::Intervals`.
struct IntervalSet {
  Table<Interval, 3> intervals;
  bool inverted;
};

/// What some values have among them that isn't finite.
using Flaws = unsigned;
inline constexpr Flaws negative_infinity = 1;
inline constexpr Flaws positive_infinity = 2;
inline constexpr Flaws not_a_number = 4;
inline constexpr int flaw_bits = 3;

/// The first bad element is kept with no lock. Its facts are cut into pieces, and each word is the maximum of
/// (the complement of the index, then a piece), so that one element wins them all.
inline constexpr int piece_bits = 16;
/// The flaws of the value and of four operands, then the bits of x and of y as doubles.
inline constexpr int piece_count = 9;

/// What one op's kernels found. It starts as zeros.
struct Evidence {
  unsigned long long nan_count;
  unsigned long long inf_count;
  unsigned long long negative_inf_count;
  unsigned long long first[piece_count];
  /// As `opx::Sightings`.
  unsigned sightings;
};

/// As `opx::Watch`.
struct Lookout {
  /// Null if nothing is watched for.
  Evidence* evidence;
  /// In host memory, so that the host needs no copy to learn that there is no evidence.
  unsigned* alarm;
  bool nan;
  bool inf;
  bool only_new;
  bool overflowed[3];
};

/// A pack of bytes takes as many registers as two others.
constexpr int packs_in_a_map_run(int element_bytes) { return element_bytes == 1 ? 1 : 2; }
inline constexpr int tile_columns = 32;
inline constexpr int tile_rows = 64;

struct MapArguments {
  Operand operands[4];
  /// For a kernel that has several formulas: the place in their family of the one to apply.
  int formula;
  Bits parameters[3];
  /// For `transpose`, the spans are tiles.
  Runs runs;
  std::int64_t first_index;
  IntervalSet condition;
  Lookout lookout;
};

struct TransposeArguments {
  MapArguments map;
  std::int64_t column_length;
  std::int64_t row_strides[offset_count];
  /// For x and y: it lies closer together down a tile's columns, and so is read that way.
  bool turned[2];
};

/// A leaf is a reduction's run.
constexpr int packs_in_a_leaf(int element_bytes) { return element_bytes < 4 ? element_bytes : 4; }
inline constexpr int partials_in_flight = 4;
/// No reducer's partial result is larger.
inline constexpr int partial_bytes = 40;

/// What is asked of the elements that meet a condition.
enum class Question : std::uint8_t { how_many, all, first, last };

/// One pass. A block reduces one chunk for each of its results, with 2^lane_bits threads to a result.
struct ReduceArguments {
  Operand x;
  Operand y;
  /// The leaves of one TAD.
  Runs reduced;
  /// If not null, the pass reads the partial results of the one before, and not x.
  const void* earlier;
  /// Leaves or partial results, for each result and for each chunk.
  std::int64_t items;
  std::int64_t chunk_items;
  std::uint32_t chunks;
  int lane_bits;
  /// Neighbouring threads share a result. Otherwise they have neighbouring results.
  bool along;

  /// If not null, the pass writes partial results there, and not z.
  void* partials;
  Space kept;
  std::int64_t first_index;
  void* z;
  /// Its place in `DType`.
  int z_dtype;
  /// For a mean or a variance; otherwise 0.
  double divisor;
  bool takes_root;
  Question question;
  int summation;
  double parameter;
  /// Those of the elements that count as flaws of an operand.
  Flaws counted_flaws;
  /// The elements of one TAD.
  std::int64_t length;
  IntervalSet condition;
  Lookout lookout;
};

/// Bytes that travel as arguments, so that the host needn't wait until they have been copied.
struct WriteArguments {
  unsigned char* target;
  int size;
  unsigned char bytes[1024];
};
