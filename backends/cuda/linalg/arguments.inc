// What the host tells the kernels that work around cuBLAS and cuSOLVER. See arguments.inc.

inline constexpr int patch_side = 32;

/// These kernels wait for memory, so one of each serves all dtypes.
enum class MatrixElement : std::uint8_t { f16, bf16, f32, f64, c64, c128 };

enum class MatrixPart : std::uint8_t { whole, lower, upper };

/// How a number that belongs to an element of a batch of matrices follows from the element's place.
struct MatrixSteps {
  std::int64_t row;
  std::int64_t column;
  std::int64_t item;
};

/// A part of each matrix of a batch.
struct MatrixArguments {
  void* data;
  MatrixElement element;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t items;
  MatrixSteps strides;
  MatrixPart part;
  bool without_diagonal;
  /// Neighbouring threads take neighbouring columns, and not rows.
  bool across;
  /// If not null, there is nothing to do while this is 0.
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

enum class Sought : std::uint8_t { nan, flaw, zero };

struct FindArguments {
  MatrixArguments matrix;
  Sought sought;
  /// From the first such element to the end, in row-major order. It starts as 0.
  unsigned long long* elements_left;
};

inline constexpr int marks_per_word = 8;

/// A row of `Flaws`, and which of them stands for each element of a matrix.
struct Marks {
  /// Null for none.
  unsigned* words;
  MatrixSteps steps;
  /// Whose flaws they are.
  int operand;
};

struct SurveyArguments {
  MatrixArguments matrix;
  Marks marks;
};

inline constexpr int most_marks = 5;

struct JudgeArguments {
  MatrixArguments matrix;
  Marks marks[most_marks];
  Flaws factor_flaws;
  std::int64_t first_index;
  MatrixSteps index_steps;
  Lookout lookout;
};

struct PivotArguments {
  std::int64_t* pivots;
  std::int64_t count;
  std::int64_t stride;
  /// The rest is for `swap_rows`, which takes an element as so many 32-bit words, and counts strides in
  /// those.
  unsigned* words;
  std::int64_t element_words;
  std::int64_t columns;
  MatrixSteps strides;
  bool backwards;
};
