// What a reduction computes. A reducer makes a `Partial` of a leaf, joins two that stand for so many elements
// each, and makes the answer of the last.

/// A run of one TAD's elements, which isn't empty. It is the walk of backends/formulas/reductions.inc.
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

template <class T>
T divided(T total, const ReduceArguments& arguments) {
  if constexpr (std::is_floating_point_v<T>) {
    if (arguments.divisor == 0) return total;
    const double quotient = total / arguments.divisor;
    return static_cast<T>(arguments.takes_root ? formulas::sqrt(quotient) : quotient);
  } else {
    return total;
  }
}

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
  static T answer(Partial total, const ReduceArguments& arguments) { return divided(total, arguments); }
};

template <class T>
struct Variance {
  using Computed = T;
  using Partial = formulas::Moments<T>;

  template <class Walk>
  static __forceinline__ Partial of(const Walk& leaf, const ReduceArguments& /*arguments*/) {
    const auto count = static_cast<T>(leaf.count);
    return Partial::of(leaf, count, 1 / count);
  }
  static Partial join(const Partial& left, const Partial& right, std::int64_t left_count,
                      std::int64_t right_count) {
    const T share = static_cast<T>(right_count) / static_cast<T>(left_count + right_count);
    return Partial::join(left, right, share, share * static_cast<T>(left_count));
  }
  static T answer(const Partial& moments, const ReduceArguments& arguments) {
    return divided(moments.squared_deviations < 0 ? 0 : moments.squared_deviations, arguments);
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

/// The first NaN, else the first of the best keys.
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
    /// Of the best match: the greater, the nearer it is to the wanted end. 0 for none.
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

/// Any of backends/formulas/summations.inc. It alone has a second operand.
template <class T>
struct Summing {
  using Computed = T;
  using Partial = formulas::Sums<T>;
  static constexpr bool takes_y = true;

  template <class Walk>
  static __forceinline__ Partial of(const Walk& x, const Walk& y, const ReduceArguments& arguments) {
    Partial sums;
    visit_formula(formulas::Summations(), arguments.summation, [&]<class F>(F /*summation*/) {
#pragma unroll
      for (int i = 0; i < Walk::size; ++i) {
        if (i < x.count)
          sums = F::join(sums, F::terms(x.values[i], y.values[i], static_cast<T>(arguments.parameter)));
      }
    });
    return sums;
  }
  static Partial join(const Partial& left, const Partial& right, std::int64_t /*left_count*/,
                      std::int64_t /*right_count*/) {
    return formulas::Summation<3>::join(left, right);
  }
  static std::complex<T> answer(const Partial& sums, const ReduceArguments& arguments) {
    std::complex<T> result{};
    visit_formula(formulas::Summations(), arguments.summation, [&]<class F>(F /*summation*/) {
      result = stored<std::complex<T>>(
          F::answer(sums, static_cast<T>(arguments.length), static_cast<T>(arguments.parameter)));
    });
    return result;
  }
};
