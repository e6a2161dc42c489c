// These are the arguments of the kernels around cuBLAS and cuSOLVER. Host and device both compile this file.

inline constexpr int patch_side = 32;

enum class MatrixPart : std::uint8_t { whole, lower, upper };

/// The steps that turn an element's row, column and batch item into an offset or an index.
struct MatrixSteps {
  std::int64_t row;
  std::int64_t column;
  std::int64_t item;
};

/// A part of each matrix of a batch.
struct MatrixArguments {
  void* data;
  /// The index in `DType`. These kernels are memory-bound, so one of each serves all dtypes.
  int dtype;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t items;
  MatrixSteps strides;
  MatrixPart part;
  bool without_diagonal;
  /// Whether neighbouring threads take neighbouring columns rather than rows.
  bool across;
  /// If this isn't null, the kernel does nothing when it points at 0.
  const unsigned* gate;
};

enum class Edit : std::uint8_t {
  scale,
  /// These two fill the part from the other triangle.
  mirror,
  mirror_conjugate,
  drop_imaginary,
};

struct EditArguments {
  MatrixArguments matrix;
  Edit edit;
  double factor_real;
  double factor_imaginary;
};

enum class Sought : std::uint8_t { nan, non_finite, zero };

struct FindArguments {
  MatrixArguments matrix;
  Sought sought;
  /// Gets the greatest row-major distance from a match to the end of its item. It must start as 0.
  unsigned long long* elements_left;
};

inline constexpr int marks_per_word = 8;

/// A packed array of `NonFiniteBits`, and the steps that lead from a matrix element to its entry.
struct Marks {
  /// This is null if the marks are unused.
  unsigned* words;
  MatrixSteps steps;
  /// The operand whose NaNs and Infs the marks record.
  int operand;
};

struct SurveyArguments {
  MatrixArguments matrix;
  Marks marks;
};

inline constexpr int most_marks = 5;

struct ClassifyArguments {
  MatrixArguments matrix;
  Marks marks[most_marks];
  NonFiniteBits factor_non_finites;
  std::int64_t first_index;
  MatrixSteps index_steps;
  Checker checker;
};

/// The pivots of all items are dense.
struct PivotArguments {
  std::int64_t* pivots;
  std::int64_t count;
  /// If this isn't null, the library wrote the pivots here.
  const int* narrow_pivots;
};

struct TraceArguments {
  const std::int64_t* pivots;
  /// The pivots are a column of each item.
  MatrixSteps strides;
  int rows;
  std::int64_t items;
  bool backwards;
  /// Gets, for each row of each item, the row that the swaps bring there.
  int* sources;
};

struct CopyRowsArguments {
  MatrixArguments from;
  MatrixArguments to;
  /// The row of `from` that each row gets, as in `TraceArguments`. If this is null, it gets the same row.
  const int* sources;
  /// The step from one item's sources to the next one's.
  std::int64_t item_stride;
};

struct ItemListArguments {
  char* first;
  std::int64_t step_bytes;
  std::int64_t items;
  /// Gets the address of each item, as the libraries' batched routines want them.
  void** addresses;
};
