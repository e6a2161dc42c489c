// Both back ends compile this arithmetic of the neural layers. It works on single doubles.

inline constexpr double largest_double = 0x1.fffffffffffffp1023;

inline bool is_finite(double x) { return ::fabs(x) <= largest_double; }
inline bool is_nan(double x) { return !(::fabs(x) >= 0); }
inline double minus_infinity() { return std::bit_cast<double>(std::uint64_t{0xFFF} << 52U); }

/// Returns a NaN of the two, else an Inf, else `worst`.
inline double worse(double worst, double x) {
  return is_nan(x) || (is_finite(worst) && !is_finite(x)) ? x : worst;
}

/// Kahan's sum, whose error doesn't grow with the number of terms.
struct CompensatedSum {
  double total = 0;
  double excess = 0;

  void add(double term) {
    const double corrected = term - excess;
    const double next = total + corrected;
    excess = is_finite(next) ? (next - total) - corrected : 0;
    total = next;
  }
};

/// The sums of a row's deviations, and of their squares.
struct Deviations {
  double sum;
  double squares;
};

/// The numbers that take an element to its normalised value.
struct RowNormaliser {
  /// A power of two that keeps the squares of an f64 row in range.
  double scale = 1;
  double mean = 0;
  /// The part of the true mean that rounding took from `mean`.
  double correction = 0;
  double factor = 1;

  [[nodiscard]] double deviation(double x) const { return x * scale - mean; }
  [[nodiscard]] double apply(double x) const { return (deviation(x) - correction) * factor; }

  /// `largest` is the row's greatest magnitude.
  void choose_scale(double largest, double epsilon) {
    const double root = ::sqrt(epsilon);
    int exponent = 0;
    if (is_finite(largest)) static_cast<void>(::frexp(largest > root ? largest : root, &exponent));
    constexpr int limit = 1000;
    scale = ::ldexp(1.0, exponent > limit ? -limit : exponent < -limit ? limit : -exponent);
  }

  /// Returns false if the squares may have overflowed or vanished, or an element isn't finite.
  bool choose_factor(Deviations deviations, double count, double epsilon, bool centres) {
    correction = centres ? deviations.sum / count : 0;
    const double variance = deviations.squares / count - correction * correction;
    // A positive epsilon must stay positive, or a constant row of huge values would give 0 / 0.
    const double scaled = epsilon * scale * scale;
    const double spread =
        (variance < 0 ? 0 : variance) + (epsilon > 0 && scaled < 0x1p-1022 ? 0x1p-1022 : scaled);
    factor = 1 / ::sqrt(spread);
    return spread >= 0x1p-900 && is_finite(spread);
  }
};

/// A sum of products that overflows only if its value does. Huge terms are added up apart, at 2^-1100 times
/// their size.
struct UnboundedSum {
  static constexpr double shrink = 0x1p-550;
  static constexpr double grow = 0x1p550;

  double ordinary = 0;
  double huge = 0;

  void add(double x, double y) {
    if (::fabs(x * y) < 0x1p900) {
      ordinary += x * y;
    } else if (is_finite(x) && is_finite(y)) {
      huge += (x * shrink) * (y * shrink);
    } else {
      huge += x * y;
    }
  }
  [[nodiscard]] double times(double factor) const { return huge * factor * grow * grow + ordinary * factor; }
  [[nodiscard]] double shrunk() const { return huge + ordinary * shrink * shrink; }
};

/// A query's score for one key.
struct KeyScore {
  double value;
  /// The value times 2^-1100, which tells apart values that have overflowed.
  double shrunk;

  [[nodiscard]] bool exceeds(KeyScore other) const {
    return value > other.value || (value == other.value && shrunk > other.shrunk);
  }
  /// Returns exp(value - top.value), where no score exceeds `top`.
  [[nodiscard]] double weight_beside(KeyScore top) const {
    if (value < -largest_double && shrunk < -largest_double) return 0;
    // Scores that have overflowed are either equal or very far apart.
    if (!is_finite(top.value) && is_finite(top.shrunk) && is_finite(shrunk))
      return shrunk == top.shrunk ? 1 : 0;
    return ::exp(value - top.value);
  }
};

/// The slow path of attention weighs the keys of one query. No step overflows, and masked keys aren't read.
template <class T>
struct CarefulQuery {
  const T* q;
  std::int64_t q_step;
  const T* k;
  std::int64_t k_row_step;
  std::int64_t k_step;
  std::int64_t depth;
  std::int64_t keys;
  double scale;
  /// These hold a NaN or Inf that `weigh` has read, or else 0.
  double worst_q = 0;
  double worst_k = 0;
  double worst_mask = 0;

  /// `mask(key)` gives what is added to a key's score, and -Inf leaves the key out. This calls
  /// `visit(key, weight)` for the other keys, unless it returns false because every weight is NaN.
  template <class Mask, class Visitor>
  bool weigh(Mask mask, Visitor visit) {
    KeyScore top{minus_infinity(), minus_infinity()};
    double total = 0;
    for (std::int64_t key = 0; key < keys; ++key) {
      const double added = mask(key);
      if (added < -largest_double) continue;
      const KeyScore own = score(key, added);
      if (is_nan(worst_q) || is_nan(worst_k) || is_nan(worst_mask)) return false;
      if (own.exceeds(top)) {
        total *= top.weight_beside(own);
        top = own;
      }
      total += own.weight_beside(top);
    }
    if (is_nan(total)) return false;
    for (std::int64_t key = 0; key < keys && total > 0; ++key) {
      const double added = mask(key);
      if (added >= -largest_double) visit(key, score(key, added).weight_beside(top) / total);
    }
    return true;
  }

  KeyScore score(std::int64_t key, double added) {
    UnboundedSum dot;
    for (std::int64_t i = 0; i < depth; ++i) {
      const double left = q[i * q_step];
      const double right = k[key * k_row_step + i * k_step];
      worst_q = worse(worst_q, left);
      worst_k = worse(worst_k, right);
      dot.add(left, right);
    }
    worst_mask = worse(worst_mask, added);
    return {dot.times(scale) + added,
            dot.shrunk() * scale + added * UnboundedSum::shrink * UnboundedSum::shrink};
  }
};
