// These kernels do what cuBLAS and cuSOLVER leave undone, and run the panic check around their calls.

struct MatrixPlace {
  std::int64_t row;
  std::int64_t column;
  std::int64_t item;

  [[nodiscard]] std::int64_t by(const MatrixSteps& steps) const {
    return row * steps.row + column * steps.column + item * steps.item;
  }
};

/// Calls `visit(place)` for each element. A block takes square patches, so mirrored reads coalesce too.
template <class Visitor>
__forceinline__ void for_each_place(const MatrixArguments& matrix, Visitor visit) {
  if (matrix.gate != nullptr && *matrix.gate == 0) return;
  constexpr int share = patch_side * patch_side / block_threads;
  const std::int64_t down = (matrix.rows + patch_side - 1) / patch_side;
  const std::int64_t of_one_item = down * ((matrix.columns + patch_side - 1) / patch_side);
  const unsigned fast = threadIdx.x % patch_side;
  for (std::int64_t patch = blockIdx.x; patch < of_one_item * matrix.items; patch += gridDim.x) {
    const std::int64_t item = patch / of_one_item;
    const std::int64_t top = patch % down * patch_side;
    const std::int64_t left = patch % of_one_item / down * patch_side;
#pragma unroll
    for (int i = 0; i < share; ++i) {
      const unsigned slow = threadIdx.x / patch_side * share + i;
      const std::int64_t row = top + (matrix.across ? slow : fast);
      const std::int64_t column = left + (matrix.across ? fast : slow);
      const bool in_part =
          matrix.part == MatrixPart::whole ||
          (row == column ? !matrix.without_diagonal : (row > column) == (matrix.part == MatrixPart::lower));
      if (row < matrix.rows && column < matrix.columns && in_part) visit(MatrixPlace{row, column, item});
    }
  }
}

/// This type holds an element of any dtype exactly.
using WideElement = formulas::Complex<double>;

inline WideElement element_at(const MatrixArguments& matrix, const MatrixPlace& place) {
  const std::int64_t offset = place.by(matrix.strides);
  const auto* const singles = static_cast<const float*>(matrix.data);
  const auto* const doubles = static_cast<const double*>(matrix.data);
  switch (matrix.dtype) {
    case place_of<Float16>: return {widen(static_cast<const Float16*>(matrix.data)[offset]), 0};
    case place_of<BFloat16>: return {widen(static_cast<const BFloat16*>(matrix.data)[offset]), 0};
    case place_of<float>: return {singles[offset], 0};
    case place_of<double>: return {doubles[offset], 0};
    case place_of<std::complex<float>>: return {singles[2 * offset], singles[2 * offset + 1]};
    default: return {doubles[2 * offset], doubles[2 * offset + 1]};
  }
}

inline void set_element(const MatrixArguments& matrix, const MatrixPlace& place, WideElement value) {
  const std::int64_t offset = place.by(matrix.strides);
  auto* const singles = static_cast<float*>(matrix.data);
  auto* const doubles = static_cast<double*>(matrix.data);
  switch (matrix.dtype) {
    case place_of<Float16>: static_cast<Float16*>(matrix.data)[offset] = convert<Float16>(value.re); return;
    case place_of<BFloat16>:
      static_cast<BFloat16*>(matrix.data)[offset] = convert<BFloat16>(value.re);
      return;
    case place_of<float>: singles[offset] = static_cast<float>(value.re); return;
    case place_of<double>: doubles[offset] = value.re; return;
    case place_of<std::complex<float>>:
      singles[2 * offset] = static_cast<float>(value.re);
      singles[2 * offset + 1] = static_cast<float>(value.im);
      return;
    default: doubles[2 * offset] = value.re; doubles[2 * offset + 1] = value.im;
  }
}

inline NonFiniteBits non_finites_at(const MatrixArguments& matrix, const MatrixPlace& place,
                                    bool inf_first = false) {
  const WideElement value = element_at(matrix, place);
  return non_finites_of(value_for_check(std::complex<double>(value.re, value.im), inf_first));
}

/// With a factor of 0, the element isn't read.
inline WideElement scaled_element(const EditArguments& arguments, const MatrixPlace& place) {
  const WideElement factor{arguments.factor_real, arguments.factor_imaginary};
  if (factor.re == 0 && factor.im == 0) return {0, 0};
  const WideElement value = element_at(arguments.matrix, place);
  return factor.im == 0 ? WideElement{value.re * factor.re, value.im * factor.re}
                        : formulas::multiply(value, factor);
}

__forceinline__ void edit_matrix(const EditArguments& arguments) {
  const MatrixArguments& matrix = arguments.matrix;
  for_each_place(matrix, [&](const MatrixPlace& place) {
    const Edit edit = arguments.edit;
    WideElement value = edit == Edit::scale
                            ? scaled_element(arguments, place)
                            : element_at(matrix, edit == Edit::drop_imaginary
                                                     ? place
                                                     : MatrixPlace{place.column, place.row, place.item});
    if (edit == Edit::mirror_conjugate) value.im = -value.im;
    if (edit == Edit::drop_imaginary) value.im = 0;
    set_element(matrix, place, value);
  });
}

__forceinline__ void find_in_matrix(const FindArguments& arguments) {
  const MatrixArguments& matrix = arguments.matrix;
  for_each_place(matrix, [&](const MatrixPlace& place) {
    const WideElement value = element_at(matrix, place);
    const bool found = arguments.sought == Sought::zero  ? value.re == 0 && value.im == 0
                       : arguments.sought == Sought::nan ? formulas::is_nan(value.re)
                                                         : !is_finite(value.re) || !is_finite(value.im);
    const auto left =
        static_cast<unsigned long long>((matrix.rows - place.row) * matrix.columns - place.column);
    if (found) atomicMax(arguments.elements_left, left);
  });
}

struct Mark {
  __forceinline__ Mark(const Marks& marks, const MatrixPlace& place)
      : word(marks.words + place.by(marks.steps) / marks_per_word),
        shift(static_cast<unsigned>(place.by(marks.steps) % marks_per_word) * 4) {}

  [[nodiscard]] NonFiniteBits non_finites() const { return (*word >> shift) & 15U; }

  unsigned* word;
  unsigned shift;
};

/// Adds each element's NaN and Inf bits to its mark.
__forceinline__ void survey_matrix(const SurveyArguments& arguments) {
  for_each_place(arguments.matrix, [&](const MatrixPlace& place) {
    const NonFiniteBits non_finites = non_finites_at(arguments.matrix, place);
    if (non_finites == 0) return;
    const Mark mark(arguments.marks, place);
    if ((mark.non_finites() & non_finites) == 0) atomicOr(mark.word, non_finites << mark.shift);
  });
}

__forceinline__ void classify_matrix(const ClassifyArguments& arguments) {
  for_each_place(arguments.matrix, [&](const MatrixPlace& place) {
    Suspect suspect{};
    suspect.value = non_finites_at(arguments.matrix, place, !arguments.checker.nan);
    if (suspect.value == 0) return;
    suspect.index = arguments.first_index + place.by(arguments.index_steps);
    for (const Marks& marks : arguments.marks) {
      if (marks.words != nullptr) suspect.operands[marks.operand] |= Mark(marks, place).non_finites();
    }
    suspect.operands[3] = arguments.factor_non_finites;
    report(arguments.checker, suspect);
  });
}

__forceinline__ void list_items(const ItemListArguments& arguments) {
  const std::int64_t item = std::int64_t{blockIdx.x} * block_threads + threadIdx.x;
  if (item < arguments.items) arguments.addresses[item] = arguments.first + item * arguments.step_bytes;
}
