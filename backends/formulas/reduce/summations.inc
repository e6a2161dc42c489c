// The reductions that add up one to three terms of each element, or of each pair, and then work out an
// answer. They compute in floats, and `p` is a parameter. See traits.inc.

template <class V>
struct Sums {
  V first{};
  V second{};
  V third{};
};

template <int count>
struct Summation {
  static constexpr int sum_count = count;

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

struct NanSum : Summation<1> {
  template <class V>
  static Sums<V> terms(V x, V /*y*/, V /*p*/) {
    return {select(is_nan(x), constant<V>(0), x)};
  }
};

struct NanMean : Summation<2> {
  template <class V>
  static Sums<V> terms(V x, V /*y*/, V /*p*/) {
    return {select(is_nan(x), constant<V>(0), x), one_where<V>(invert(is_nan(x)))};
  }
  template <class V>
  static V answer(const Sums<V>& sums, V /*count*/, V /*p*/) {
    return sums.first / sums.second;
  }
};

struct MeanMagnitude : Summation<1> {
  template <class V>
  static Sums<V> terms(V x, V /*y*/, V /*p*/) {
    return {abs(x)};
  }
  template <class V>
  static V answer(const Sums<V>& sums, V count, V /*p*/) {
    return sums.first / count;
  }
};

struct SquaredNorm : Summation<1> {
  template <class V>
  static Sums<V> terms(V x, V /*y*/, V /*p*/) {
    return {x * x};
  }
};

struct PowerNorm : Summation<1> {
  template <class V>
  static Sums<V> terms(V x, V /*y*/, V p) {
    return {pow(abs(x), p)};
  }
  template <class V>
  static V answer(const Sums<V>& sums, V /*count*/, V p) {
    return pow(sums.first, constant<V>(1) / p);
  }
};

struct Entropy : Summation<1> {
  template <class V>
  static Sums<V> terms(V x, V /*y*/, V /*p*/) {
    return {negate(x * log(x))};
  }
};

struct LogEntropy : Summation<1> {
  template <class V>
  static Sums<V> terms(V x, V y, V p) {
    return Entropy::terms(x, y, p);
  }
  template <class V>
  static V answer(const Sums<V>& sums, V /*count*/, V /*p*/) {
    return log(sums.first);
  }
};

struct ShannonEntropy : Summation<1> {
  template <class V>
  static Sums<V> terms(V x, V /*y*/, V /*p*/) {
    return {negate(x * log2(x))};
  }
};

/// y is the TAD's greatest value. Even if that is infinite, only a NaN among the elements gives one here.
struct ShiftedExponentials : Summation<1> {
  template <class V>
  static Sums<V> terms(V x, V y, V /*p*/) {
    return {exp(select(x == y, constant<V>(0), x - y))};
  }
};

/// Its logarithm. The 1 that the greatest value gives is kept apart, or it would round away all that is
/// small.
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

/// x and y are the two parts.
struct ComplexSum : Summation<2> {
  template <class V>
  static Sums<V> terms(V x, V y, V /*p*/) {
    return {x, y};
  }
  template <class V>
  static Complex<V> answer(const Sums<V>& sums, V /*count*/, V /*p*/) {
    return {sums.first, sums.second};
  }
};

struct ComplexMean : Summation<2> {
  template <class V>
  static Sums<V> terms(V x, V y, V /*p*/) {
    return {x, y};
  }
  template <class V>
  static Complex<V> answer(const Sums<V>& sums, V count, V /*p*/) {
    return {sums.first / count, sums.second / count};
  }
};

struct Dot : Summation<1> {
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

struct Euclidean : Summation<1> {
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
  template <class V>
  static Sums<V> terms(V x, V y, V /*p*/) {
    return {x * y, x * x, y * y};
  }
  template <class V>
  static V answer(const Sums<V>& sums, V /*count*/, V /*p*/) {
    // Rounding mustn't take it past 1. Where the squares have overflowed or lost digits, it is NaN and no
    // guess.
    const V least_normal = constant<V>(is_f32<V> ? 0x1p-126 : 0x1p-1022);
    const V zero = constant<V>(0);
    const V lengths = sqrt(select(sums.second < least_normal, zero, sums.second)) *
                      sqrt(select(sums.third < least_normal, zero, sums.third));
    return clipped(sums.first / lengths, constant<V>(-1), constant<V>(1)) *
           (lengths / lengths);  // NOLINT(misc-redundant-expression)
  }
};

struct CosineDistance : Summation<3> {
  template <class V>
  static Sums<V> terms(V x, V y, V p) {
    return CosineSimilarity::terms(x, y, p);
  }
  template <class V>
  static V answer(const Sums<V>& sums, V count, V p) {
    return constant<V>(1) - CosineSimilarity::answer(sums, count, p);
  }
};

struct Jaccard : Summation<2> {
  template <class V>
  static Sums<V> terms(V x, V y, V /*p*/) {
    return {minimum(x, y), maximum(x, y)};
  }
  template <class V>
  static V answer(const Sums<V>& sums, V /*count*/, V /*p*/) {
    return constant<V>(1) - sums.first / sums.second;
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
    const auto near = both(at_most(abs(x - y), p * scale), invert(is_inf(scale)));
    return {one_where<V>(invert(either(near, x == y)))};
  }
};

using Summations =
    FormulaList<NanSum, NanMean, MeanMagnitude, SquaredNorm, PowerNorm, Entropy, LogEntropy, ShannonEntropy,
                ShiftedExponentials, LogShiftedExponentials, ComplexSum, ComplexMean, Dot, Manhattan,
                Euclidean, CosineSimilarity, CosineDistance, Jaccard, Hamming, CountApart>;
