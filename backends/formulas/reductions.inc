// Formulas of reductions. See traits.inc. A fold starts from `start`, which may be given any one of its
// elements, takes in elements with `step`, and joins two partial results with `join`.

struct SumFold {
  template <class V>
  static V start(V /*element*/) {
    return constant<V>(0);
  }
  template <class V>
  static V step(V total, V x) {
    return total + x;
  }
  template <class V>
  static V join(V left, V right) {
    return left + right;
  }
};

struct MagnitudeSumFold : SumFold {
  template <class V>
  static V step(V total, V x) {
    return total + abs(x);
  }
};

struct ProductFold {
  template <class V>
  static V start(V /*element*/) {
    return constant<V>(1);
  }
  template <class V>
  static V step(V total, V x) {
    return multiply(total, x);
  }
  template <class V>
  static V join(V left, V right) {
    return multiply(left, right);
  }
};

/// The greatest or least of the elements' keys. `key` also serves the index reductions.
template <bool greatest, bool by_magnitude>
struct ExtremeFold {
  static constexpr bool wants_greatest = greatest;

  template <class V>
  static V key(V x) {
    if constexpr (by_magnitude) {
      return abs(x);
    } else {
      return x;
    }
  }
  template <class V>
  static V start(V element) {
    return key(element);
  }
  template <class V>
  static V step(V best, V x) {
    return join(best, key(x));
  }
  template <class V>
  static V join(V left, V right) {
    return greatest ? maximum(left, right) : minimum(left, right);
  }
};

using MaxFold = ExtremeFold<true, false>;
using MinFold = ExtremeFold<false, false>;
using MaxMagnitudeFold = ExtremeFold<true, true>;

/// What `var` keeps of a group of values. The mean is `pivot + offset`, in two parts so that data far from
/// zero loses nothing to its rounding.
template <class V>
struct Moments {
  V pivot;
  V offset;
  V squared_deviations;

  /// Chan's update. For groups of m and n values, `share` is n / (m + n) and `weight` is m * n / (m + n).
  static Moments join(const Moments& left, const Moments& right, V share, V weight) {
    const V gap = (right.pivot - left.pivot) + (right.offset - left.offset);
    return {left.pivot, mul_add(gap, share, left.offset),
            mul_add(multiply(gap, weight), gap, left.squared_deviations + right.squared_deviations)};
  }
};
