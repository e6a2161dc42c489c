// What the host tells the kernels that work on matrices. See arguments.inc.

inline constexpr int patch_side = 32;

enum class Part : std::uint8_t { whole, lower, upper };

inline constexpr int marks_per_word = 8;

/// A row of `Flaws`, and which of them stands for each element of a matrix.
struct Marks {
  /// Null for none.
  unsigned* words;
  std::int64_t row_step;
  std::int64_t column_step;
};

/// For the kernels that work around cuBLAS and cuSOLVER, on a part of a matrix.
struct MatrixArguments {
  void* data;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t row_stride;
  std::int64_t column_stride;
  Part part;
  bool without_diagonal;
  /// If not null, there is nothing to do while this is 0.
  const unsigned* gate;

  double factor;
  /// `survey` writes the first. `judge` reads two for the first operand, and one each for the next two.
  Marks marks[4];
  Flaws factor_flaws;
  std::int64_t index_row_step;
  std::int64_t index_column_step;
  Lookout lookout;
  unsigned long long* rows_from_first_nan;
};
