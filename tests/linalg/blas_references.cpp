// These references check BLAS against plain loops: products by their values, and solves by their residuals.

#include "linalg/cases.hpp"

namespace opx::test::matrices {
namespace {

/// Values, and the sums of the magnitudes of their terms. A sum of k products is off by at most about k
/// roundings of that, in whatever order it is taken.
struct Sum {
  Plain values;
  Plain scale;
  int64_t terms = 0;

  static Sum of(const Plain& only, Value factor = 1) {
    const Plain values = factor == Value(0) ? Plain{only.rows, only.columns} : only * factor;
    return {values, values.magnitudes(), 1};
  }
  static Sum product(Value alpha, const Plain& left, const Plain& right) {
    return {left * right * alpha, left.magnitudes() * right.magnitudes() * std::abs(alpha), left.columns};
  }
  Sum operator+(const Sum& other) const {
    return {values + other.values, scale + other.scale, std::max(terms, other.terms)};
  }

  [[nodiscard]] std::vector<Tolerance> tolerances(DType dtype) const {
    const bool half = width_of(dtype) == 2;
    const Real rounding = epsilon_of(half ? DType::f32 : dtype) * static_cast<Real>(terms + 4);
    std::vector<Tolerance> each;
    each.reserve(scale.values.size());
    for (const Value size : scale.values)
      each.push_back(
          {.ulps = half ? 0.5L : 0, .absolute = std::isnan(size.real()) ? 0 : rounding * size.real()});
    return each;
  }
};

void expect_sum(Case& one, const Array& got, const Shape& shape, const Sum& sum, bool real = false) {
  const DType dtype = real ? part_of(one.dtype) : one.dtype;
  one.trial.expect_each(got, {dtype, shape, sum.values.values}, sum.tolerances(dtype));
}

/// Chooses beta and `out`, and gives what they add. With beta = 0, `out` holds NaNs.
Sum scaled_out(Case& one, int64_t rows, int64_t columns, const Shape& shape) {
  const Value beta = one.factor("beta");
  const Plain old = beta == Value(0) ? Plain{rows, columns} * unread : one.draw(rows, columns);
  one.offer_out(old, shape, beta != Value(0));
  return Sum::of(old, beta);
}

/// Fills the operand with NaNs if alpha is 0, since it must not be read then.
Plain if_read(Value alpha, const Plain& operand) { return alpha == Value(0) ? operand * unread : operand; }

/// Draws a shape for a level 1 routine, which takes any rank.
Shape any_shape(Case& one) {
  return one.trial.coin() ? Shape{one.extent() * 5} : Shape{one.extent(), one.extent()};
}
Plain draw_shaped(Case& one, const Shape& shape) {
  return one.draw(shape[0], shape.size() == 1 ? 1 : shape[1]);
}

Real blas_magnitude(Value value) { return std::abs(value.real()) + std::abs(value.imag()); }

void check_dot(Case& one) {
  const int64_t n = one.extent() * 7;
  const Plain x = one.draw(n, 1);
  const Plain y = one.draw(n, 1);
  const Plain row = x.turned(true, one.trial.op == "linalg.dotc");
  expect_sum(one, one.run({one.place(x, {n}), one.place(y, {n})}).at(0), {}, Sum::product(1, row, y));
}

void check_norm(Case& one) {
  const Shape shape = any_shape(one);
  const Plain x = draw_shaped(one, shape);
  const bool euclidean = one.trial.op == "linalg.nrm2";
  Real total = 0;
  for (const Value value : x.values) total += euclidean ? std::norm(value) : blas_magnitude(value);
  expect_sum(one, one.run({one.place(x, shape)}).at(0), {},
             Sum::of({1, 1, {euclidean ? std::sqrt(total) : total}}), true);
}

void check_extreme(Case& one) {
  const Shape shape = any_shape(one);
  // The values are few, so that ties are common.
  Plain x = draw_shaped(one, shape).each([](Value value) {
    return Value(std::round(value.real() * 4), std::round(value.imag() * 4));
  });
  if (x.values.empty()) {
    EXPECT_THROW(one.run({one.place(x, shape)}), ShapeError);
    return static_cast<void>(one.trial.expect(true, "there is none of nothing"));
  }
  for (int64_t planted = one.trial.below(5) - 2; planted > 0; --planted) {
    const Real non_finite = one.trial.pick<Real>({NAN, -NAN, INFINITY, -INFINITY});
    x.values[one.trial.below(std::ssize(x.values))] =
        one.complex && one.trial.coin() ? Value(1, non_finite) : non_finite;
  }
  const Real sign = one.trial.op == "linalg.iamax" ? 1 : -1;
  std::size_t best = 0;
  for (std::size_t i = 1; i < x.values.size() && !std::isnan(blas_magnitude(x.values[best])); ++i) {
    if (!(sign * blas_magnitude(x.values[i]) <= sign * blas_magnitude(x.values[best]))) best = i;
  }
  one.trial.expect(one.run({one.place(x, shape)}).at(0), {DType::i64, {}, {static_cast<Real>(best)}});
}

void check_axpy(Case& one) {
  const Shape shape = any_shape(one);
  const Plain x = draw_shaped(one, shape);
  const Plain y = draw_shaped(one, shape);
  const Value alpha = one.factor("alpha");
  expect_sum(one, one.run({one.place(if_read(alpha, x), shape), one.place_updated(y, shape)}).at(0), shape,
             Sum::of(x, alpha) + Sum::of(y));
}

void check_scal(Case& one) {
  const Shape shape = any_shape(one);
  const Plain x = draw_shaped(one, shape);
  const Value alpha = one.factor("alpha");
  expect_sum(one, one.run({one.place_updated(x, shape)}).at(0), shape, Sum::of(x, alpha));
}

void check_rot(Case& one) {
  const Shape shape = any_shape(one);
  const Plain x = draw_shaped(one, shape);
  const Plain y = draw_shaped(one, shape);
  const Value c = one.factor("c", true);
  const Value s = one.factor("s", true);
  const bool writes_operands = one.trial.coin();
  const std::vector operands{one.place(x, shape, writes_operands), one.place(y, shape, writes_operands)};
  const int64_t first = one.trial.below(2);
  if (writes_operands) {
    one.attributes["out_x"] = operands[first];
    one.attributes["out_y"] = operands[1 - first];
  }
  const std::vector<Array> results = one.run(operands);
  expect_sum(one, writes_operands ? operands[first] : results.at(0), shape, Sum::of(x, c) + Sum::of(y, s));
  expect_sum(one, writes_operands ? operands[1 - first] : results.at(1), shape,
             Sum::of(y, c) + Sum::of(x, -s));
}

void check_swap(Case& one) {
  const Shape shape = any_shape(one);
  const Plain x = draw_shaped(one, shape);
  const Plain y = draw_shaped(one, shape);
  const std::vector operands{one.place(x, shape, true), one.place(y, shape, true)};
  one.run(operands);
  one.trial.expect(operands[0], {one.dtype, shape, y.values});
  one.trial.expect(operands[1], {one.dtype, shape, x.values});
}

void check_gemv(Case& one) {
  const int64_t rows = one.extent();
  const Plain a = one.draw(rows, one.extent());
  const bool trans = one.flag("trans");
  const Plain taken = a.turned(trans, one.flag("conjugate"));
  const Plain x = one.draw(taken.columns, 1);
  const Value alpha = one.factor("alpha");
  const Sum kept = scaled_out(one, taken.rows, 1, {taken.rows});
  expect_sum(one, one.run({one.place(if_read(alpha, a)), one.place(x, {x.rows})}).at(0), {taken.rows},
             Sum::product(alpha, taken, x) + kept);
}

void check_ger(Case& one) {
  const Plain x = one.draw(one.extent(), 1);
  const Plain y = one.draw(one.extent(), 1);
  const Shape shape{x.rows, y.rows};
  const Plain a = one.draw(x.rows, y.rows);
  const Value alpha = one.factor("alpha");
  const Array got =
      one.run({one.place(x, {x.rows}), one.place(y, {y.rows}), one.place_updated(a, shape)}).at(0);
  expect_sum(one, got, shape,
             Sum::product(alpha, x, y.turned(true, one.trial.op == "linalg.gerc")) + Sum::of(a));
}

void check_gemm(Case& one) {
  const int64_t m = one.extent();
  const int64_t n = one.extent();
  const int64_t k = one.extent();
  const int64_t few = one.trial.form == Form::empty ? one.trial.below(3) : 2;
  // These are the leading axes of a, b and the result.
  const auto [of_a, of_b, of_c] =
      one.trial.pick<std::array<Shape, 3>>({{},
                                            {},
                                            {{{few}, {few}, {few}}},
                                            {{{3, few}, {}, {3, few}}},
                                            {{{1}, {few}, {few}}},
                                            {{{few, 1}, {3}, {few, 3}}},
                                            {{{3, 1, few}, {2, 1}, {3, 2, few}}}});
  const auto with = [](Shape leading, int64_t rows, int64_t columns) {
    leading.insert(leading.end(), {rows, columns});
    return leading;
  };
  const Tensor a = one.trial.draw(with(of_a, m, k), {-1, 1});
  const Tensor b = one.trial.draw(with(of_b, k, n), {-1, 1});
  const Plain lefts = Plain::of(a.broadcast_to(with(of_c, m, k))).turned(false, one.flag("conjugate_a"));
  const Plain rights = Plain::of(b.broadcast_to(with(of_c, k, n))).turned(false, one.flag("conjugate_b"));
  const Value alpha = one.factor("alpha");
  const int64_t items = size_of(of_c);
  Sum products{{items * m, n, {}}, {items * m, n, {}}, k};
  for (int64_t item = 0; item < items; ++item) {
    const Sum product = Sum::product(alpha, lefts.block(item * m, m, 0, k), rights.block(item * k, k, 0, n));
    std::ranges::copy(product.values.values, std::back_inserter(products.values.values));
    std::ranges::copy(product.scale.values, std::back_inserter(products.scale.values));
  }
  const Sum kept = scaled_out(one, items * m, n, with(of_c, m, n));
  const Array got =
      one.run({one.place(if_read(alpha, Plain::of(a)), a.shape), one.place(Plain::of(b), b.shape)}).at(0);
  expect_sum(one, got, with(of_c, m, n), products + kept);
}

/// The operand that a square matrix multiplies or solves for. At level 2 it is a vector, on the right.
struct Beside {
  explicit Beside(Case& one)
      : level_2(one.trial.op.ends_with('v')), left(level_2 || one.on_the_left()), order(one.extent()) {
    const bool vector = level_2 || one.trial.below(4) == 0;
    const int64_t width = vector ? 1 : one.extent();
    b = left ? one.draw(order, width) : one.draw(width, order);
    shape = vector ? Shape{order} : Shape{b.rows, b.columns};
  }

  [[nodiscard]] Sum times(Value alpha, const Plain& square, const Plain& other) const {
    return left ? Sum::product(alpha, square, other) : Sum::product(alpha, other, square);
  }

  bool level_2;
  bool left;
  int64_t order;
  Plain b;
  Shape shape;
};

void check_symm(Case& one) {
  const Beside beside(one);
  const Plain half = one.draw(beside.order, beside.order);
  const Plain a = one.rounded(half + half.turned());
  const Value alpha = one.factor("alpha");
  const Sum kept = scaled_out(one, beside.b.rows, beside.b.columns, beside.shape);
  const Array given = one.place(if_read(alpha, a).triangle(one.uplo(), unread));
  expect_sum(one, one.run({given, one.place(beside.b, beside.shape)}).at(0), beside.shape,
             beside.times(alpha, a, beside.b) + kept);
}

void check_triangular(Case& one) {
  const Beside beside(one);
  const Uplo uplo = one.uplo();
  const bool unit = one.flag("unit_diagonal");
  const Plain a = one.rounded((one.draw(beside.order, beside.order) * 0.25).with_diagonal([&](Value value) {
    return unit ? 1 : value * 4.0L + 2.0L;
  }));
  const bool trans = one.flag("trans");
  const Plain taken = a.triangle(uplo).turned(trans, one.flag("conjugate"));
  const Value alpha = beside.level_2 ? 1 : one.factor("alpha");
  const Plain given =
      a.triangle(uplo, unread).with_diagonal([&](Value value) { return unit ? unread : value; });
  const Array got =
      one.run({one.place(if_read(alpha, given)), one.place_updated(beside.b, beside.shape)}).at(0);
  if (one.trial.op == "linalg.trmm")
    return expect_sum(one, got, beside.shape, beside.times(alpha, taken, beside.b));

  const Sum product =
      beside.times(1, taken, {beside.b.rows, beside.b.columns, one.take(got, beside.shape).values});
  const Plain residual = product.values - beside.b * alpha;
  const std::vector<Tolerance> bounds = product.tolerances(one.dtype);
  bool small = true;
  for (std::size_t i = 0; i < bounds.size(); ++i)
    small = small && std::abs(residual.values[i]) <= bounds[i].absolute;
  one.trial.expect(small, "the residual is within the rounding of its terms");
}

void check_update(Case& one) {
  const bool hermitian = one.trial.op == "linalg.herk";
  const bool both_ways = one.trial.op == "linalg.syr2k";
  const int64_t n = one.extent();
  const Plain a = one.draw(n, one.extent());
  const Plain b = both_ways ? one.draw(n, a.columns) : a;
  const Value alpha = one.factor("alpha", hermitian);
  const Value beta = one.factor("beta", hermitian);
  const Uplo uplo = one.uplo();
  const Plain old =
      one.draw(n, n).with_diagonal([&](Value value) { return hermitian ? value.real() : value; });
  const Plain stale = old.triangle(uplo) * (beta == Value(0) ? unread : 0);
  const Plain given = old + stale.triangle(uplo);
  const bool has_out = one.offer_out(given, {n, n}, beta != Value(0));

  Sum sum = Sum::product(alpha, a, b.turned(true, hermitian));
  if (both_ways) sum = sum + Sum::product(alpha, b, a.turned());
  if (has_out) {
    const Plain other_triangle = old - old.triangle(uplo);
    sum = Sum{sum.values.triangle(uplo) + other_triangle, sum.scale.triangle(uplo), sum.terms} +
          Sum::of(old.triangle(uplo), beta);
  }
  const bool trans = one.flag("trans");
  std::vector operands{one.place(if_read(alpha, a).turned(trans, trans && hermitian))};
  if (both_ways) operands.push_back(one.place(b.turned(trans)));
  const Array got = one.run(operands).at(0);
  expect_sum(one, got, {n, n}, sum);
  const Plain z = Plain::of(got);
  one.trial.expect(has_out || z.values == z.turned(true, hermitian).values,
                   "the two triangles agree to the bit");
}

}  // namespace

void check_one_product(Case& one, int64_t m, int64_t n, int64_t k) {
  const Plain a = one.draw(m, k);
  const Plain b = one.draw(k, n);
  const auto alpha = one.trial.pick<Real>({1, -0.375});
  one.attributes["alpha"] = Scalar(alpha);
  one.offer_out({m, n});
  expect_sum(one, one.run({one.place(a), one.place(b)}).at(0), {m, n}, Sum::product(alpha, a, b));
}

const std::vector<Routine>& blas_routines() {
  constexpr DTypes searchable = blas_dtypes | DTypes{DType::f16};
  static const std::vector<Routine> routines{
      {"linalg.dot", blas_dtypes, 2, check_dot},          {"linalg.dotc", complexes, 2, check_dot},
      {"linalg.nrm2", blas_dtypes, 1, check_norm},        {"linalg.asum", blas_dtypes, 1, check_norm},
      {"linalg.iamax", searchable, 1, check_extreme},     {"linalg.iamin", searchable, 1, check_extreme},
      {"linalg.axpy", blas_dtypes, 2, check_axpy},        {"linalg.scal", blas_dtypes, 1, check_scal},
      {"linalg.rot", blas_dtypes, 2, check_rot},          {"linalg.swap", blas_dtypes, 2, check_swap},
      {"linalg.gemv", floats | complexes, 2, check_gemv}, {"linalg.symv", blas_dtypes, 2, check_symm},
      {"linalg.trsv", blas_dtypes, 2, check_triangular},  {"linalg.ger", blas_reals, 3, check_ger},
      {"linalg.geru", complexes, 3, check_ger},           {"linalg.gerc", complexes, 3, check_ger},
      {"linalg.gemm", floats | complexes, 2, check_gemm}, {"linalg.symm", blas_dtypes, 2, check_symm},
      {"linalg.syrk", blas_dtypes, 1, check_update},      {"linalg.syr2k", blas_dtypes, 2, check_update},
      {"linalg.herk", complexes, 1, check_update},        {"linalg.trmm", blas_dtypes, 2, check_triangular},
      {"linalg.trsm", blas_dtypes, 2, check_triangular},
  };
  return routines;
}

const References blas_references(references_of(blas_routines()));

}  // namespace opx::test::matrices
