// What the host tells the kernels of scans, gathers, compaction and the gradient encodings.

/// The neighbouring items of a line, or flags of a mask, that one thread takes.
inline constexpr int scan_run = 8;
/// No scan's tally is larger.
inline constexpr int scan_tally_bytes = 32;

/// One pass. A block takes one chunk of each of its lines, with 2^lane_bits threads to a line.
struct ScanArguments {
  const void* x;
  void* z;
  /// Their places in `DType`.
  int x_dtype;
  int z_dtype;
  Space lines;
  std::int64_t first_index;
  /// From one element of a line to the next.
  std::int64_t steps[offset_count];
  /// Neighbouring threads share a line. Otherwise they have neighbouring lines.
  bool along;

  /// If not null, the items are these tallies, which are scanned in place, and not x's elements.
  void* tallies;
  std::int64_t items;
  std::uint32_t chunks;
  int lane_bits;
  /// A tally for each chunk, if there are several. The first pass writes nothing but the chunks' own; the
  /// second reads their running totals.
  void* totals;
  bool writes_totals;
  Lookout lookout;
};

inline constexpr int gather_run = 4;

/// As `opx::GatherPlan`.
struct GatherArguments {
  const void* x;
  const std::int64_t* indices;
  void* z;
  Runs runs;
  std::int64_t lowest;
  std::int64_t extent;
  std::int64_t x_step;
  std::int64_t z_step;
  int element_bytes;
  /// z's place in `DType`.
  int dtype;
  double alpha;
  bool rising;
  Lookout lookout;
};

/// As `opx::CompactPlan`.
struct CompactArguments {
  const unsigned char* mask;
  std::int64_t size;
  /// Null to count.
  const std::int64_t* ends;
  /// Null for coordinates.
  const void* x;
  std::int64_t x_step;
  int element_bytes;
  /// Its columns are the divisor and its rows the extent.
  Space coordinates;
  void* z;
};

/// As `opx::EncodingPlan`.
struct EncodingArguments {
  void* x;
  /// Its place in `DType`.
  int dtype;
  bool encodes;
  bool is_bitmap;
  std::int64_t size;
  double step;
  double half_step;
  std::int32_t* message;
  std::int64_t words;
  std::int32_t header[4];
  const std::int64_t* positions;
  unsigned long long* count;
};
