#include "backends/cpu/reduce/extended_reduction.hpp"

#include <array>
#include <type_traits>
#include <vector>

#include "backends/extended.hpp"

namespace opx::extended {
namespace {

using Walk = ExtendedWalk<double>;

// Each method reduces a leaf to a `Partial`, joins two partials with their counts, and makes the answer.

template <class Fold, bool divides = false>
struct Folding {
  using Partial = Real;
  static constexpr bool is_mean = divides;
  static constexpr bool takes_powers = std::is_same_v<Fold, ProductFold>;

  static Partial of(const Walk& x, const double* /*y*/, const Reducing& /*reducing*/) {
    return x.fold(Fold());
  }
  static Partial join(Partial left, Partial right, std::int64_t /*left_count*/,
                      std::int64_t /*right_count*/) {
    return Fold::join(left, right);
  }
  static Complex<double> answer(Partial total, std::int64_t count, const Reducing& /*reducing*/) {
    return parts_of(divides ? total.divided_by(static_cast<double>(count)) : total);
  }
};

struct Variance {
  using Partial = Moments<Real>;
  static constexpr bool is_mean = false;
  static constexpr bool takes_powers = false;

  static Partial of(const Walk& x, const double* /*y*/, const Reducing& /*reducing*/) { return x.moments(); }
  static Partial join(const Partial& left, const Partial& right, std::int64_t left_count,
                      std::int64_t right_count) {
    return joined_moments(left, right, left_count, right_count);
  }
  static Complex<double> answer(const Partial& moments, std::int64_t count, const Reducing& reducing) {
    return {
        dispersion_of(moments, reducing.degrees_of_freedom(count), reducing.reduction == Reduction::stddev),
        0};
  }
};

template <class F>
struct Summing {
  using Partial = Sums<Real>;
  static constexpr bool is_mean = F::is_mean;
  static constexpr bool takes_powers = F::takes_powers;

  static Partial of(const Walk& x, const double* y, const Reducing& reducing) {
    Partial total;
    for (int i = 0; i < x.count; ++i)
      total = F::join(total, F::terms(Real(x.x[i]), Real(y[i]), Real(reducing.parameter)));
    return total;
  }
  static Partial join(const Partial& left, const Partial& right, std::int64_t /*left_count*/,
                      std::int64_t /*right_count*/) {
    return F::join(left, right);
  }
  static Complex<double> answer(const Partial& sums, std::int64_t count, const Reducing& reducing) {
    return parts_of(F::answer(sums, Real(static_cast<double>(count)), Real(reducing.parameter)));
  }
};

/// Joins leaves as a binary counter carries, which gives the log n error.
template <class Method>
class Pairwise final : public cpu::ExtendedReduction {
 public:
  explicit Pairwise(const Reducing& reducing) : reducing_(reducing) {}

  [[nodiscard]] bool is_needed(double grade) const override {
    return RangeFold<double>::may_leave_range(grade, Method::takes_powers);
  }
  [[nodiscard]] bool is_mean() const override { return Method::is_mean; }

  void take(Leaf x, Leaf y, std::int64_t count) override {
    const Values left = widened(x, count);
    const Values right = y.first != x.first || y.stride != x.stride ? widened(y, count) : left;
    subtrees_.push_back({Method::of({left.data(), static_cast<int>(count)}, right.data(), reducing_), count});
    for (std::int64_t carries = leaves_++; carries % 2 == 1; carries /= 2) join_top();
  }

  std::complex<double> finish() override {
    while (subtrees_.size() > 1) join_top();
    const Complex<double> answer = Method::answer(subtrees_[0].partial, subtrees_[0].count, reducing_);
    subtrees_.clear();
    leaves_ = 0;
    return {answer.re, answer.im};
  }

 private:
  using Values = std::array<double, leaf_length>;

  struct Subtree {
    typename Method::Partial partial;
    std::int64_t count;
  };

  [[nodiscard]] Values widened(Leaf leaf, std::int64_t count) const {
    Values values;
    for (std::int64_t i = 0; i < count; ++i) {
      values[i] = reducing_.compute == DType::f32
                      ? reinterpret_cast<const float*>(leaf.first)[i * leaf.stride]
                      : reinterpret_cast<const double*>(leaf.first)[i * leaf.stride];
    }
    return values;
  }

  void join_top() {
    const Subtree later = subtrees_.back();
    subtrees_.pop_back();
    Subtree& earlier = subtrees_.back();
    earlier = {Method::join(earlier.partial, later.partial, earlier.count, later.count),
               earlier.count + later.count};
  }

  const Reducing& reducing_;
  std::vector<Subtree> subtrees_;
  std::int64_t leaves_ = 0;
};

template <class Method>
std::unique_ptr<cpu::ExtendedReduction> make(const Reducing& reducing) {
  return std::make_unique<Pairwise<Method>>(reducing);
}

template <class F>
std::unique_ptr<cpu::ExtendedReduction> make_summation(const Reducing& reducing) {
  if constexpr (F::may_leave_range) {
    return make<Summing<F>>(reducing);
  } else {
    return nullptr;
  }
}

template <class... Formulas>
auto summation_maker(FormulaId summation, FormulaList<Formulas...> /*list*/) {
  return std::array{make_summation<Formulas>...}[summation];
}

}  // namespace
}  // namespace opx::extended

namespace opx::cpu {

std::unique_ptr<ExtendedReduction> ExtendedReduction::of(const Reducing& reducing) {
  switch (reducing.reduction) {
    case Reduction::sum: return extended::make<extended::Folding<extended::SumFold>>(reducing);
    case Reduction::mean: return extended::make<extended::Folding<extended::SumFold, true>>(reducing);
    case Reduction::prod: return extended::make<extended::Folding<extended::ProductFold>>(reducing);
    case Reduction::summation:
      return extended::summation_maker(reducing.summation, extended::Summations())(reducing);
    default: return extended::make<extended::Variance>(reducing);
  }
}

}  // namespace opx::cpu
