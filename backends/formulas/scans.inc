// The arithmetic of scans, for one element at a time. This file has no includes and no guard, since NVRTC
// compiles it too. Both back ends join partial results in a tree, so each kind of scan has:
//   Value, Partial  what elements are converted to, and what stands for a run of them
//   nothing()       the partial result that changes no other
//   step, join      a partial result with one more element, or with a later run
//   value           what it comes to

struct ScannedComplex {
  double re;
  double im;
};

inline ScannedComplex operator+(ScannedComplex x, ScannedComplex y) { return {x.re + y.re, x.im + y.im}; }
inline ScannedComplex operator*(ScannedComplex x, double y) { return {x.re * y, x.im * y}; }

/// A factor of 1 is left out, or its imaginary 0 would make a NaN of an Inf.
inline ScannedComplex operator*(ScannedComplex x, ScannedComplex y) {
  if (x.re == 1 && x.im == 0) return y;
  if (y.re == 1 && y.im == 0) return x;
  return {x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
}

inline double scanned_size(double x) { return std::abs(x); }
/// Returns the magnitude of the larger part, or NaN.
inline double scanned_size(ScannedComplex x) {
  return std::abs(x.re) > std::abs(x.im) || !(std::abs(x.re) >= 0) ? std::abs(x.re) : std::abs(x.im);
}

template <class V>
struct SumScan {
  using Value = V;
  using Partial = V;

  /// The identity is -0, since adding +0 would turn -0 into +0.
  static V nothing() {
    if constexpr (std::is_same_v<V, ScannedComplex>) {
      return {-0.0, -0.0};
    } else {
      return -V{};
    }
  }
  static V join(V earlier, V later) { return earlier + later; }
  static V step(V sum, V x) { return sum + x; }
  static V value(V sum) { return sum; }
};

inline double finite_or(double x, double otherwise) {
  return std::abs(x) <= 0x1.fffffffffffffp1023 ? x : otherwise;
}
inline ScannedComplex finite_or(ScannedComplex x, ScannedComplex otherwise) {
  return {finite_or(x.re, otherwise.re), finite_or(x.im, otherwise.im)};
}

/// The sum of a run of doubles may overflow though a running sum doesn't. So this also adds them up scaled
/// down, which serves where the plain sum isn't finite.
template <class V>
struct ScaledSumScan {
  using Value = V;
  struct Partial {
    V plain;
    V shrunk;
  };

  static constexpr double shrink = 0x1p-64;

  static Partial nothing() { return {SumScan<V>::nothing(), SumScan<V>::nothing()}; }
  static Partial join(Partial earlier, Partial later) {
    return {earlier.plain + later.plain, earlier.shrunk + later.shrunk};
  }
  static Partial step(Partial sum, V x) { return join(sum, {x, x * shrink}); }
  static V value(Partial sum) { return finite_or(sum.plain, sum.shrunk * (1 / shrink)); }
};

struct IntegerProductScan {
  using Value = std::uint64_t;
  using Partial = Value;

  static Value nothing() { return 1; }
  static Value join(Value earlier, Value later) { return earlier * later; }
  static Value step(Value product, Value x) { return product * x; }
  static Value value(Value product) { return product; }
};

/// The product of a run may overflow though no running product does: after a 0, say, and 0 * Inf is NaN.
/// So a partial result has an exponent of its own.
template <class V>
struct ProductScan {
  using Value = V;
  /// The number digits * base^exponent. The digits lie from 1 / base to base, unless they are 0, Inf or NaN.
  struct Partial {
    V digits;
    std::int64_t exponent;
  };

  static constexpr double base = 0x1p500;
  /// This exponent takes any digits out of a double's range.
  static constexpr std::int64_t out_of_range = 4;

  static Partial nothing() {
    if constexpr (std::is_same_v<V, ScannedComplex>) {
      return {{1, 0}, 0};
    } else {
      return {1, 0};
    }
  }

  static Partial join(Partial earlier, Partial later) {
    const Partial product{earlier.digits * later.digits, earlier.exponent + later.exponent};
    return is_settled(product.digits) ? product : settled(product);
  }

  static Partial step(Partial product, V x) {
    const V digits = product.digits * x;
    return is_settled(digits) ? Partial{digits, product.exponent} : join(product, settled({x, 0}));
  }

  static V value(Partial product) {
    if (product.exponent == 0) return product.digits;
    const bool vanishes = product.exponent <= -out_of_range && scanned_size(product.digits) <= base;
    if (vanishes) return product.digits * 0.0;  // A multiplication that underflows is slow.
    const std::int64_t steps = product.exponent > 0 ? product.exponent : -product.exponent;
    for (std::int64_t done = 0; done < steps && done < out_of_range; ++done)
      product.digits = product.digits * (product.exponent > 0 ? base : 1 / base);
    return product.digits;
  }

 private:
  static bool is_settled(V digits) {
    return scanned_size(digits) >= 1 / base && scanned_size(digits) <= base;
  }

  static Partial settled(Partial product) {
    for (;;) {
      const double size = scanned_size(product.digits);
      if (size > base && size <= 0x1.fffffffffffffp1023) {
        product = {product.digits * (1 / base), product.exponent + 1};
      } else if (size < 1 / base && size > 0) {
        product = {product.digits * base, product.exponent - 1};
      } else {
        return product;
      }
    }
  }
};
