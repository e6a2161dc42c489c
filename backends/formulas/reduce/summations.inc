// A summation adds up one to three terms of each element, or of each pair, and then works out an answer. It
// computes in floats, and `p` is a parameter. See traits.inc.

template <class V>
struct Sums {
  V first{};
  V second{};
  V third{};
};

template <int count>
struct Summation {
  static constexpr int sum_count = count;
  /// A step can overflow or vanish though the answer fits. `is_suspect(sums)` then says whether one may have.
  static constexpr bool may_leave_range = false;
  /// Even elements of moderate size can make a step leave the range.
  static constexpr bool takes_powers = false;
  /// If all values are equal, the answer must have exactly their magnitude.
  static constexpr bool is_mean = false;

  template <class V>
  __attribute__((always_inline)) static Sums<V> join(const Sums<V>& left, const Sums<V>& right) {
    return {left.first + right.first, count > 1 ? left.second + right.second : left.second,
            count > 2 ? left.third + right.third : left.third};
  }
  template <class V>
  static V answer(const Sums<V>& sums, V /*count*/, V /*p*/) {
    return sums.first;
  }
};

/// A summation whose terms are no larger or smaller than the elements, but whose sums can overflow.
template <int count>
struct LinearSummation : Summation<count> {
  static constexpr bool may_leave_range = true;

  template <class V>
  static auto is_suspect(const Sums<V>& sums) {
    return either(may_have_overflowed(sums.first), may_have_overflowed(count > 1 ? sums.second : sums.first));
  }
};

template <int count>
struct Averaging : LinearSummation<count> {
  static constexpr bool is_mean = true;
};

/// A summation whose terms can overflow or underflow too.
struct ProductSummation : Summation<1> {
  static constexpr bool may_leave_range = true;

  template <class V>
  static auto is_suspect(const Sums<V>& sums) {
    return may_have_left_range(sums.first);
  }
};

struct NanSum : LinearSummation<1> {
  template <class V>
  static Sums<V> terms(V x, V /*y*/, V /*p*/) {
    return {select(is_nan(x), constant<V>(0), x)};
  }
};

struct NanMean : Averaging<2> {
  template <class V>
  static Sums<V> terms(V x, V /*y*/, V /*p*/) {
    return {select(is_nan(x), constant<V>(0), x), one_where<V>(invert(is_nan(x)))};
  }
  template <class V>
  static V answer(const Sums<V>& sums, V /*count*/, V /*p*/) {
    return sums.first / sums.second;
  }
};

struct MeanMagnitude : Averaging<1> {
  template <class V>
  static Sums<V> terms(V x, V /*y*/, V /*p*/) {
    return {abs(x)};
  }
  template <class V>
  static V answer(const Sums<V>& sums, V count, V /*p*/) {
    return sums.first / count;
  }
};

struct SquaredNorm : ProductSummation {
  template <class V>
  static Sums<V> terms(V x, V /*y*/, V /*p*/) {
    return {x * x};
  }
};

template <class V>
V nth_root(V x, V n) {
  return pow(x, constant<V>(1) / n);
}

struct PowerNorm : ProductSummation {
  static constexpr bool takes_powers = true;
  /// From this p on the norm rounds to the greatest magnitude, and the exponents of the powers would
  /// overflow.
  template <class V>
  static constexpr double greatest_order = is_f32<V> ? 0x1p28 : 0x1p58;

  template <class V>
  static Sums<V> terms(V x, V /*y*/, V p) {
    return {pow(abs(x), p)};
  }
  template <class V>
  static V answer(const Sums<V>& sums, V /*count*/, V p) {
    return nth_root(sums.first, p);
  }
};

/// The logarithm's argument in an entropy: 1 in place of 0, since x * log(x) nears 0 there.
template <class V>
V one_for_zero(V x) {
  return select(is_zero(x), constant<V>(1), x);
}

struct Entropy : ProductSummation {
  template <class V>
  static Sums<V> terms(V x, V /*y*/, V /*p*/) {
    return {negate(x * log(one_for_zero(x)))};
  }
};

struct LogEntropy : Entropy {
  template <class V>
  static V answer(const Sums<V>& sums, V /*count*/, V /*p*/) {
    return log(sums.first);
  }
};

struct ShannonEntropy : ProductSummation {
  template <class V>
  static Sums<V> terms(V x, V /*y*/, V /*p*/) {
    return {negate(x * log2(one_for_zero(x)))};
  }
};

/// y is the TAD's greatest value. Even if y is infinite, the sum is NaN only if an element is.
struct ShiftedExponentials : Summation<1> {
  template <class V>
  static Sums<V> terms(V x, V y, V /*p*/) {
    return {exp(select(x == y, constant<V>(0), x - y))};
  }
};

/// The logarithm of `ShiftedExponentials`. The 1 that the greatest value gives is summed separately, or it
/// would round away all the small terms.
struct LogShiftedExponentials : Summation<2> {
  template <class V>
  static Sums<V> terms(V x, V y, V /*p*/) {
    return {select(x == y, constant<V>(0), exp(x - y)), one_where<V>(x == y)};
  }
  template <class V>
  static V answer(const Sums<V>& sums, V /*count*/, V /*p*/) {
    return log1p(sums.first + (sums.second - constant<V>(1)));
  }
};

/// x and y are the real and imaginary parts.
struct ComplexSum : LinearSummation<2> {
  template <class V>
  static Sums<V> terms(V x, V y, V /*p*/) {
    return {x, y};
  }
  template <class V>
  static Complex<V> answer(const Sums<V>& sums, V /*count*/, V /*p*/) {
    return {sums.first, sums.second};
  }
};

struct ComplexMean : Averaging<2> {
  template <class V>
  static Sums<V> terms(V x, V y, V /*p*/) {
    return {x, y};
  }
  template <class V>
  static Complex<V> answer(const Sums<V>& sums, V count, V /*p*/) {
    return {sums.first / count, sums.second / count};
  }
};

struct Dot : ProductSummation {
  template <class V>
  static Sums<V> terms(V x, V y, V /*p*/) {
    return {x * y};
  }
};

struct Manhattan : Summation<1> {
  template <class V>
  static Sums<V> terms(V x, V y, V /*p*/) {
    return {abs(x - y)};
  }
};

struct Euclidean : ProductSummation {
  template <class V>
  static Sums<V> terms(V x, V y, V /*p*/) {
    return {(x - y) * (x - y)};
  }
  template <class V>
  static V answer(const Sums<V>& sums, V /*count*/, V /*p*/) {
    return sqrt(sums.first);
  }
};

struct CosineSimilarity : Summation<3> {
  static constexpr bool may_leave_range = true;

  template <class V>
  static auto is_suspect(const Sums<V>& sums) {
    return either(may_have_overflowed(sums.first),
                  either(may_have_left_range(sums.second), may_have_left_range(sums.third)));
  }
  template <class V>
  static Sums<V> terms(V x, V y, V /*p*/) {
    return {x * y, x * x, y * y};
  }
  template <class V>
  static V answer(const Sums<V>& sums, V /*count*/, V /*p*/) {
    // Rounded roots would keep an operand's cosine with itself from being 1.
    const V lengths = select(sums.second == sums.third, sums.second, sqrt(sums.second) * sqrt(sums.third));
    const V cosine = clipped(sums.first / lengths, constant<V>(-1), constant<V>(1));
    return select(is_zero(lengths), constant<V>(0), cosine);  // A zero length gives 0, as in PyTorch.
  }
};

struct CosineDistance : CosineSimilarity {
  template <class V>
  static V answer(const Sums<V>& sums, V count, V p) {
    return constant<V>(1) - CosineSimilarity::answer(sums, count, p);
  }
};

struct Jaccard : LinearSummation<2> {
  template <class V>
  static Sums<V> terms(V x, V y, V /*p*/) {
    return {minimum(x, y), maximum(x, y)};
  }
  template <class V>
  static V answer(const Sums<V>& sums, V /*count*/, V /*p*/) {
    // 0 / 0 gives 0, as in SciPy.
    return select(both(is_zero(sums.first), is_zero(sums.second)), constant<V>(0),
                  constant<V>(1) - sums.first / sums.second);
  }
};

struct Hamming : Summation<1> {
  template <class V>
  static Sums<V> terms(V x, V y, V /*p*/) {
    return {one_where<V>(invert(x == y))};
  }
  template <class V>
  static V answer(const Sums<V>& sums, V count, V /*p*/) {
    return sums.first / count;
  }
};

struct CountApart : Summation<1> {
  template <class V>
  static Sums<V> terms(V x, V y, V p) {
    const V scale = maximum(constant<V>(1), maximum(abs(x), abs(y)));
    // The difference of halves can't overflow.
    const V part = select(scale > constant<V>(2), constant<V>(0.5), constant<V>(1));
    const auto near = both(at_most(abs(x * part - y * part), p * (scale * part)), invert(is_inf(scale)));
    return {one_where<V>(invert(either(near, x == y)))};
  }
};

using Summations =
    FormulaList<NanSum, NanMean, MeanMagnitude, SquaredNorm, PowerNorm, Entropy, LogEntropy, ShannonEntropy,
                ShiftedExponentials, LogShiftedExponentials, ComplexSum, ComplexMean, Dot, Manhattan,
                Euclidean, CosineSimilarity, CosineDistance, Jaccard, Hamming, CountApart>;
