// A reducer makes a `Partial` from a leaf (`of`), merges two partials given their element counts (`join`),
// and turns the last one into the result (`answer`).

/// A non-empty run of one TAD's elements. It serves as the walk of backends/formulas/reduce/reductions.inc.
template <class T, class AnyRun>
struct Leaf : AnyRun {
  T values[AnyRun::size];

  [[nodiscard]] T first() const { return values[0]; }

  template <class Fold>
  [[nodiscard]] __forceinline__ T fold(const Fold& formula) const {
    T total = formula.start(first());
#pragma unroll
    for (int i = 0; i < AnyRun::size; ++i) {
      if (i < this->count) total = formula.step(total, values[i]);
    }
    return total;
  }
};

template <class Fold, class T>
struct Folding {
  using Computed = T;
  using Partial = T;

  template <class Walk>
  static __forceinline__ Partial of(const Walk& leaf, const ReduceArguments& /*arguments*/) {
    return leaf.fold(Fold());
  }
  static Partial join(Partial left, Partial right, std::int64_t /*left_count*/,
                      std::int64_t /*right_count*/) {
    return Fold::join(left, right);
  }
  static T answer(Partial total, const ReduceArguments& /*arguments*/) { return total; }
};

// The reducers below compute a leaf in plain floats, and again in `Extended` ones if that result is suspect.
// Their partial results are always extended. The second attempt isn't inlined, which keeps the first short.

/// Copies a leaf's elements, to pass to a function that isn't inlined.
template <class T, class AnyRun>
__forceinline__ Values<T, AnyRun::size> values_of(const Leaf<T, AnyRun>& leaf) {
  return std::bit_cast<Values<T, AnyRun::size>>(leaf.values);
}

/// Returns whether these elements are large or small enough for a suspect result to be wrong.
template <class T>
__noinline__ bool may_leave_range(const T* elements, int count, bool takes_powers) {
  using Grading = formulas::RangeFold<T>;
  T grade = Grading::harmless;
#pragma unroll 1
  for (int i = 0; i < count; ++i) grade = Grading{Grading::harmless}.step(grade, elements[i]);
  return Grading::may_leave_range(grade, takes_powers);
}

/// A sum or a product of floats.
template <class Fold, class T>
struct FloatArithmetic {
  using Computed = T;
  static constexpr bool multiplies = std::is_same_v<Fold, formulas::ProductFold>;
  /// The exponent of a long product needs 64 bits.
  using Partial = formulas::Extended<std::conditional_t<multiplies, double, T>>;

  template <int size>
  static __noinline__ Partial corrected(T plain, Values<T, size> x, int count) {
    if (!may_leave_range(x.values, count, multiplies)) return Partial(plain);
    Partial total = Fold::start(Partial());
#pragma unroll 1
    for (int i = 0; i < count; ++i) total = Fold::step(total, Partial(x.values[i]));
    return total;
  }
  template <class Walk>
  static __forceinline__ Partial of(const Walk& leaf, const ReduceArguments& /*arguments*/) {
    const T total = leaf.fold(Fold());
    return Fold::is_suspect(total) ? corrected(total, values_of(leaf), leaf.count) : Partial(total);
  }
  static Partial join(Partial left, Partial right, std::int64_t /*left_count*/,
                      std::int64_t /*right_count*/) {
    return Fold::join(left, right);
  }
  static T answer(Partial total, const ReduceArguments& /*arguments*/) {
    return static_cast<T>(total.value());
  }
};

template <class Fold, class T>
using Arithmetic =
    std::conditional_t<std::is_floating_point_v<T>, FloatArithmetic<Fold, T>, Folding<Fold, T>>;

/// Makes the mean of equal values exact, given their `CommonValueFold`. It keeps the mean's sign, so it
/// serves a mean of magnitudes too.
template <class T>
T exact_if_equal(T mean, T common) {
  const bool is_exact = !formulas::may_have_overflowed(mean) && !formulas::may_have_overflowed(common);
  return is_exact ? formulas::copy_sign(common, mean) : mean;
}

template <class T>
struct Mean {
  using Computed = T;
  struct Partial {
    formulas::Extended<T> total;
    T common;
  };

  template <class Walk>
  static __forceinline__ Partial of(const Walk& leaf, const ReduceArguments& arguments) {
    return {FloatArithmetic<formulas::SumFold, T>::of(leaf, arguments),
            leaf.fold(formulas::CommonValueFold())};
  }
  static Partial join(const Partial& left, const Partial& right, std::int64_t /*left_count*/,
                      std::int64_t /*right_count*/) {
    return {left.total + right.total, formulas::CommonValueFold::join(left.common, right.common)};
  }
  static T answer(const Partial& all, const ReduceArguments& arguments) {
    return exact_if_equal(all.total.divided_by(static_cast<double>(arguments.length)).value(), all.common);
  }
};

template <class T>
struct Variance {
  using Computed = T;
  using Number = formulas::Extended<T>;
  using Partial = formulas::Moments<Number>;

  template <int size>
  static __noinline__ Partial corrected(Partial plain, Values<T, size> x, int count) {
    return may_leave_range(x.values, count, false) ? formulas::ExtendedWalk<T>{x.values, count}.moments()
                                                   : plain;
  }
  template <class Walk>
  static __forceinline__ Partial of(const Walk& leaf, const ReduceArguments& /*arguments*/) {
    const auto count = static_cast<T>(leaf.count);
    const auto plain = formulas::Moments<T>::of(leaf, count, 1 / count);
    const Partial moments{Number(plain.pivot), Number(plain.offset), Number(plain.squared_deviations)};
    return formulas::may_have_left_range(plain.squared_deviations)
               ? corrected(moments, values_of(leaf), leaf.count)
               : moments;
  }
  static Partial join(const Partial& left, const Partial& right, std::int64_t left_count,
                      std::int64_t right_count) {
    return formulas::joined_moments(left, right, left_count, right_count);
  }
  static T answer(const Partial& moments, const ReduceArguments& arguments) {
    return formulas::dispersion_of(moments, arguments.divisor, arguments.takes_root);
  }
};

template <class T>
struct Norm {
  using Computed = T;
  using Partial = formulas::Squares<T>;

  template <class Walk>
  static __forceinline__ Partial of(const Walk& leaf, const ReduceArguments& /*arguments*/) {
    return Partial::of(leaf);
  }
  static Partial join(const Partial& left, const Partial& right, std::int64_t /*left_count*/,
                      std::int64_t /*right_count*/) {
    return Partial::join(left, right);
  }
  static T answer(const Partial& squares, const ReduceArguments& /*arguments*/) { return squares.root(); }
};

/// Finds the index of the first NaN, or else of the first best key.
template <class Fold, class T>
struct Position {
  using Computed = T;
  struct Partial {
    std::int64_t index;
    T key;
  };

  static bool same(T left, T right) {
    return left == right || (formulas::is_nan(left) && formulas::is_nan(right));
  }

  template <class Walk>
  static __forceinline__ Partial of(const Walk& leaf, const ReduceArguments& arguments) {
    const T best = leaf.fold(Fold());
    int first = 0;
#pragma unroll
    for (int i = Walk::size - 1; i >= 0; --i) {
      const T key = Fold::key(leaf.values[i]);
      if (key == best || formulas::is_nan(key)) first = i;
    }
    return {leaf.offsets[index_slot] + leaf.position(first) * arguments.reduced.strides[index_slot], best};
  }
  static Partial join(const Partial& left, const Partial& right, std::int64_t /*left_count*/,
                      std::int64_t /*right_count*/) {
    const bool left_wins = same(left.key, right.key) ? left.index < right.index
                                                     : same(left.key, Fold::join(left.key, right.key));
    return left_wins ? left : right;
  }
  static std::int64_t answer(const Partial& best, const ReduceArguments& /*arguments*/) { return best.index; }
};

/// Answers any `Question`.
template <class T>
struct Matches {
  using Computed = T;
  struct Partial {
    std::int64_t count;
    /// The rank of the best match, which grows towards the wanted end. It is 0 if nothing matched.
    std::int64_t rank;
  };

  template <class Walk>
  static __forceinline__ Partial of(const Walk& leaf, const ReduceArguments& arguments) {
    const unsigned met = matches(leaf.values, arguments.condition) & ((1U << leaf.count) - 1);
    if (met == 0 || arguments.question < Question::first) return {__popc(met), 0};
    const bool wants_last = arguments.question == Question::last;
    int best = __ffs(static_cast<int>(met)) - 1;
    while (wants_last && met >> (best + 1) != 0) ++best;
    const std::int64_t index =
        leaf.offsets[index_slot] + leaf.position(best) * arguments.reduced.strides[index_slot];
    return {0, wants_last ? index + 1 : arguments.length - index};
  }
  static Partial join(const Partial& left, const Partial& right, std::int64_t /*left_count*/,
                      std::int64_t /*right_count*/) {
    return {left.count + right.count, formulas::maximum(left.rank, right.rank)};
  }
  static std::int64_t answer(const Partial& found, const ReduceArguments& arguments) {
    if (arguments.question == Question::how_many) return found.count;
    if (arguments.question == Question::all) return found.count == arguments.length ? 1 : 0;
    return arguments.question == Question::last || found.rank == 0 ? found.rank - 1
                                                                   : arguments.length - found.rank;
  }
};

/// These summations take a logarithm or a power of each element, so unrolling them only slows the compile.
template <class F>
inline constexpr bool has_long_terms =
    F::takes_powers || std::is_same_v<F, formulas::Entropy> || std::is_same_v<F, formulas::LogEntropy> ||
    std::is_same_v<F, formulas::ShannonEntropy>;

template <class F, class T, int size>
__noinline__ formulas::Sums<T> sums_of_long_terms(Values<T, size> x, int count, T p) {
  formulas::Sums<T> sums;
#pragma unroll 1
  for (int i = 0; i < count; ++i) sums = F::join(sums, F::terms(x.values[i], T{}, p));
  return sums;
}

template <class F, class T, class Walk>
__forceinline__ formulas::Sums<T> sums_of(const Walk& x, const Walk& y, T p) {
  if constexpr (has_long_terms<F>) {
    return sums_of_long_terms<F>(values_of(x), x.count, p);
  } else {
    formulas::Sums<T> sums;
#pragma unroll
    for (int i = 0; i < Walk::size; ++i) {
      if (i < x.count) sums = F::join(sums, F::terms(x.values[i], y.values[i], p));
    }
    return sums;
  }
}

/// Runs any summation of backends/formulas/reduce/summations.inc whose steps can't overflow or underflow.
/// Only summations have a second operand.
template <class T>
struct Summing {
  using Computed = T;
  using Partial = formulas::Sums<T>;
  static constexpr bool takes_y = true;

  template <class Walk>
  static __forceinline__ Partial of(const Walk& x, const Walk& y, const ReduceArguments& arguments) {
    Partial sums;
    visit_formula(formulas::Summations(), arguments.summation, [&]<class F>(F /*summation*/) {
      if constexpr (!F::may_leave_range) sums = sums_of<F>(x, y, static_cast<T>(arguments.parameter));
    });
    return sums;
  }
  static Partial join(const Partial& left, const Partial& right, std::int64_t /*left_count*/,
                      std::int64_t /*right_count*/) {
    return formulas::Summation<3>::join(left, right);
  }
  static T answer(const Partial& sums, const ReduceArguments& arguments) {
    T result{};
    visit_formula(formulas::Summations(), arguments.summation, [&]<class F>(F /*summation*/) {
      if constexpr (!F::may_leave_range)
        result = F::answer(sums, static_cast<T>(arguments.length), static_cast<T>(arguments.parameter));
    });
    return result;
  }
};

/// Runs any summation whose steps may overflow or underflow.
template <class T>
struct ExtendedSumming {
  using Computed = T;
  using Number = formulas::Extended<T>;
  using Sums = formulas::Sums<Number>;
  struct Partial {
    Sums sums;
    /// For a mean, the `CommonValueFold` of x and of y.
    T common[2];
  };
  static constexpr bool takes_y = true;

  static __noinline__ Sums joined(Sums left, Sums right) { return formulas::Summation<3>::join(left, right); }

  template <int size>
  static __noinline__ Sums corrected(Sums plain, Values<T, size> x, Values<T, size> y, int count,
                                     int summation, T p) {
    bool takes_powers = false;
    visit_formula(formulas::Summations(), summation,
                  [&]<class F>(F /*summation*/) { takes_powers = F::takes_powers; });
    if (!may_leave_range(x.values, count, takes_powers) && !may_leave_range(y.values, count, takes_powers))
      return plain;
    Sums total;
#pragma unroll 1
    for (int i = 0; i < count; ++i) {
      Sums terms;
      visit_formula(formulas::Summations(), summation, [&]<class F>(F /*summation*/) {
        if constexpr (F::may_leave_range)
          terms = F::terms(Number(x.values[i]), Number(y.values[i]), Number(p));
      });
      total = joined(total, terms);
    }
    return total;
  }

  template <class Walk>
  static __forceinline__ Partial of(const Walk& x, const Walk& y, const ReduceArguments& arguments) {
    const auto p = static_cast<T>(arguments.parameter);
    formulas::Sums<T> sums;
    bool is_suspect = false;
    bool is_mean = false;
    visit_formula(formulas::Summations(), arguments.summation, [&]<class F>(F /*summation*/) {
      if constexpr (F::may_leave_range) {
        sums = sums_of<F>(x, y, p);
        is_suspect = F::is_suspect(sums);
        is_mean = F::is_mean;
      }
    });
    Partial partial{{Number(sums.first), Number(sums.second), Number(sums.third)}, {}};
    if (is_suspect)
      partial.sums = corrected(partial.sums, values_of(x), values_of(y), x.count, arguments.summation, p);
    if (is_mean) {
      partial.common[0] = x.fold(formulas::CommonValueFold());
      partial.common[1] = y.fold(formulas::CommonValueFold());
    }
    return partial;
  }

  static Partial join(const Partial& left, const Partial& right, std::int64_t /*left_count*/,
                      std::int64_t /*right_count*/) {
    return {joined(left.sums, right.sums),
            {formulas::CommonValueFold::join(left.common[0], right.common[0]),
             formulas::CommonValueFold::join(left.common[1], right.common[1])}};
  }

  static std::complex<T> answer(const Partial& all, const ReduceArguments& arguments) {
    const Number count(static_cast<T>(arguments.length));
    const Number p(static_cast<T>(arguments.parameter));
    formulas::Complex<T> result{};
    visit_formula(formulas::Summations(), arguments.summation, [&]<class F>(F /*summation*/) {
      if constexpr (F::may_leave_range) result = formulas::parts_of(F::answer(all.sums, count, p));
      if (F::is_mean) result.re = exact_if_equal(result.re, all.common[0]);
      if (std::is_same_v<F, formulas::ComplexMean>) result.im = exact_if_equal(result.im, all.common[1]);
    });
    return {result.re, result.im};
  }
};
