// A batch must give what its items give one by one. The other references check those.

#include <nlohmann/json.hpp>

#include "linalg/cases.hpp"
#include "support/checks.hpp"

namespace opx::test::matrices::batches {
namespace {

using opx_test::inf;
using opx_test::nan;
using opx_test::values_of;
using testing::ElementsAre;

/// The item of each operand, in the extents m, n and k. "p" is the pivots of order n.
struct BatchedOp {
  std::string name;
  std::vector<std::string> items;
  DTypes takes = blas_dtypes;
};

const std::vector<BatchedOp> batched_ops{{"potrf", {"nn"}},
                                         {"potrs", {"nn", "nk"}},
                                         {"getrf", {"mn"}},
                                         {"getrs", {"nn", "p", "nk"}},
                                         {"solve", {"nn", "nk"}},
                                         {"inverse", {"nn"}},
                                         {"geqrf", {"mn"}},
                                         {"gesvd", {"mn"}},
                                         {"syev", {"nn"}, blas_reals},
                                         {"heev", {"nn"}, complexes},
                                         {"trsm", {"nn", "nk"}},
                                         {"trsv", {"nn", "n"}},
                                         {"det", {"nn"}},
                                         {"slogdet", {"nn"}},
                                         {"rcond", {"nn"}},
                                         {"lstsq", {"mn", "mk"}},
                                         {"pinv", {"mn"}},
                                         {"matrix_rank", {"mn"}},
                                         {"matrix_norm", {"mn"}},
                                         {"matrix_power", {"nn"}}};

Shape joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

/// Draws options for the op, and turns b for a `trsm` on the right.
Attributes draw_options(Trial& trial, Shape& b) {
  static const std::vector<OpInfo> table = ops();
  const OpInfo& info = *std::ranges::find(table, trial.op, &OpInfo::name);
  Attributes options;
  for (const std::string& name : info.options) {
    if (name == "trans" || name == "conjugate" || name == "full" || name == "vectors")
      options[name] = trial.coin();
    if (name == "uplo") options[name] = trial.pick({Uplo::lower, Uplo::upper});
    if (name == "alpha") options[name] = 2;
    if (name == "n") options[name] = trial.between(-2, 3);
    if (name == "ord") options[name] = trial.pick({"fro", "nuc", "1", "-inf"});
    if (name == "side" && trial.coin()) {
      options[name] = Side::right;
      std::ranges::reverse(b);
    }
  }
  return options;
}

/// Draws dominant matrices. One may be so small that it takes the slow path, and its neighbours must not
/// mind.
Tensor draw_matrices(Trial& trial, const Shape& batch, const Shape& item, bool may_be_tiny, bool may_pivot) {
  Tensor a = trial.draw(joined(batch, item), {-1, 1});
  if (a.values.empty()) return a;
  const int64_t size = size_of(item);
  const int64_t tiny = may_be_tiny && trial.coin() ? trial.below(size_of(batch)) : -1;
  const int64_t shift = may_pivot ? trial.below(item[0]) : 0;
  for (int64_t at = 0; at < std::ssize(a.values); ++at) {
    const int64_t row = (at % size / item[1] + shift * (at / size)) % item[0];
    if (row == at % item[1]) a.values[at] = 8 + row;
    if (at / size == tiny)
      a.values[at] = Value(std::round(a.values[at].real()), 0) *
                     (part_of(a.dtype) == DType::f32 ? 0x1p-110L : 0x1p-1000L);
  }
  return a;
}

void check_batch(const BatchedOp& op, Trial& trial) {
  // A square gesvd would be turned or not by its layout, which may change the vectors' signs.
  const int64_t n = trial.between(2, 4);
  const std::map<char, int64_t> extents{
      {'m', n + trial.pick({-1, 2})}, {'n', n}, {'p', n}, {'k', trial.between(1, 3)}};
  const int64_t outer = trial.extent(2);
  const auto [of_a, of_b] = trial.pick<std::pair<Shape, Shape>>(
      {{{outer, 3}, {outer, 3}}, {{outer, 1}, {3}}, {{3}, {outer, 1}}, {{outer}, {}}, {{1}, {outer, 1, 2}}});
  std::vector<Shape> items;
  for (const std::string& letters : op.items) {
    Shape& item = items.emplace_back();
    for (const char letter : letters) item.push_back(extents.at(letter));
  }
  if (items.size() > 1 && of_b.empty() && trial.coin()) items.back().resize(1);
  Attributes options = draw_options(trial, items.back());

  const bool pivots =
      op.name == "solve" || op.name == "inverse" || op.name == "getrf" || op.name.ends_with("det");
  const bool may_be_tiny = op.name != "potrs" && op.name != "matrix_power";
  std::vector<Tensor> tensors{draw_matrices(trial, of_a, items[0], may_be_tiny, pivots)};
  if (items.size() == 3) tensors.push_back(trial.draw(DType::i64, joined(of_a, items[1]), {0, Real(n - 1)}));
  if (items.size() > 1) tensors.push_back(trial.draw(joined(of_b, items.back()), {-1, 1}));
  const Shape batch = items.size() > 1 ? common_shape({{DType::f32, of_a}, {DType::f32, of_b}}) : of_a;
  std::vector<Array> operands;
  operands.reserve(tensors.size());
  for (const Tensor& tensor : tensors) operands.push_back(trial.place(tensor));
  const std::vector<Array> results = trial.run(operands, options);

  std::vector<Tensor> wanted;
  std::vector<std::vector<Tolerance>> tolerances(results.size());
  // An empty batch still needs the shapes of an item's results.
  for (int64_t index = 0; index < std::max<int64_t>(size_of(batch), 1); ++index) {
    std::vector<Array> alone;
    for (std::size_t place = 0; place < items.size(); ++place) {
      const Shape& item = items[place];
      Tensor one = place == 0 ? draw_matrices(trial, {}, item, false, false)
                              : Tensor{tensors[place].dtype, item, std::vector<Value>(size_of(item))};
      if (size_of(batch) > 0) {
        const Tensor all = tensors[place].broadcast_to(joined(batch, item));
        std::copy_n(all.values.begin() + index * size_of(item), size_of(item), one.values.begin());
      }
      alone.push_back(trial.place(one));
    }
    const std::vector<Array> made = execute(trial.op, alone, options);
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Tensor one = read(made.at(i));
      if (index == 0) wanted.push_back({one.dtype, joined(batch, one.shape)});
      if (size_of(batch) == 0) continue;
      wanted[i].values.insert(wanted[i].values.end(), one.values.begin(), one.values.end());
      // A residual of 0 comes out as the square of rounding errors.
      const Real size = Plain::of(one).norm() + (op.name == "lstsq" && i == 1 ? 1 : 0);
      tolerances[i].resize(wanted[i].values.size(), {.absolute = 64 * epsilon_of(one.dtype) * size});
    }
  }
  for (std::size_t i = 0; i < results.size(); ++i) trial.expect_each(results[i], wanted[i], tolerances[i]);
}

std::vector<Reference> batch_references() {
  std::vector<Reference> references;
  references.reserve(batched_ops.size());
  for (const BatchedOp& op : batched_ops)
    references.push_back({"linalg." + op.name, op.takes, [&op](Trial& trial) { check_batch(op, trial); }});
  return references;
}

const References registered_batches(batch_references());

OPX_SUITE_ON_EACH_DEVICE(LinalgBatch);

TEST_P(LinalgBatch, GivesWhatItsItemsGiveInAnyMixOfLayouts) {
  for (const BatchedOp& op : batched_ops) {
    for_all(op.name, opx_test::by_device(40, 4), [&](Random& random) {
      const DType dtype = random.pick(op.takes.members());
      Trial trial("linalg." + op.name, dtype, random);
      const ModeScope scope(op.name.ends_with("det") ? Mode::disabled : Mode::any_panic);
      check_batch(op, trial);
    });
  }
}

/// Returns positive definite matrices that all differ.
Array definite_items(Dims shape, int64_t order) {
  shape.push_back(order);
  shape.push_back(order);
  std::vector<double> values(size_of(Shape(shape.begin(), shape.end())));
  for (int64_t at = 0; at < std::ssize(values); ++at) {
    const int64_t row = at / order % order;
    const int64_t item = at / order / order;
    values[at] = row == at % order ? 2.0 * order : std::sin(item + row + at % order);
  }
  return array<double>(values, shape);
}

void expect_item(const std::function<void()>& action, const Dims& item, int64_t info,
                 const std::string& fact) {
  const auto error = thrown_by<LinalgError>(action);
  ASSERT_TRUE(error);
  EXPECT_EQ(std::pair(error->item(), error->info()), std::pair(item, info)) << error->what();
  EXPECT_THAT(error->what(), opx_test::mentions({"item " + to_string(item), fact}));
}

TEST_P(LinalgBatch, AnErrorNamesTheFirstItemThatFails) {
  const Array a = definite_items({3, 20}, 3);
  const Array b = array<double>({1, 2, 3});
  const Array singular = array<double>({1, 1, 0, 1, 1, 0, 0, 0, 1}, {3, 3});
  a[2][1].assign(array<double>({nan}));
  a[1][17].assign(singular);
  expect_item([&] { linalg::potrf(a); }, {1, 17}, 2, "a.diagonal() += 1e-");
  expect_item([&] { linalg::getrf(a); }, {1, 17}, 2, "singular");
  expect_item([&] { linalg::solve(a, b); }, {1, 17}, 2, "lstsq and pinv");
  expect_item([&] { linalg::inverse(a.copy(Order::f)); }, {1, 17}, 2, "singular");
  expect_item([&] { linalg::matrix_power(a, -1); }, {1, 17}, 2, "singular");
  for (const char* const op : {"det", "slogdet", "rcond", "pinv", "matrix_rank", "geqrf", "gesvd", "syev"})
    expect_item([&] { execute(std::string("linalg.") + op, {a}); }, {2, 1}, -1, "a[2, 1, 0, 0] is NaN");
  expect_item([&] { linalg::solve(a[0][0], a[2]); }, {1}, -2, "b[1, 0, 0] is NaN");
  expect_item([&] { linalg::lstsq(a[0].expand_dims(1), a[2]); }, {0, 1}, -2, "b[1, 0, 0] is NaN");
  expect_item([&] { linalg::potrs(a[0], array<double>({1, inf, 3})); }, {0}, -2, "b[1] is NaN");
  // This pivot isn't 0, but is a rounding error.
  a[0][4].assign(array<double>({1, 1, 0, 1, 1 + 0x1p-52, 0, 0, 0, 1}, {3, 3}));
  expect_item([&] { linalg::potrf(a[0]); }, {4}, 2, "singular to within rounding");
  expect_item([&] { linalg::getrf(a[0]); }, {4}, 2, "numerically singular");
  expect_item([&] { linalg::solve(a[0], b); }, {4}, 4, "numerically singular");
  EXPECT_TRUE(thrown_by<LinalgError>([&] { linalg::potrf(singular); }).value().item().empty());
}

TEST_P(LinalgBatch, OutMayOverlapTheOperands) {
  for (const std::string op : {"potrf", "getrf", "inverse", "pinv", "solve", "potrs", "trsm"}) {
    for (const int64_t shift : {0, 1}) {
      const Array whole = definite_items({5}, 3);
      const Array a = whole.slice(0, {0, 4});
      const std::vector operands(op == "solve" || op == "potrs" || op == "trsm" ? 2 : 1, a);
      const Array wanted = execute("linalg." + op, operands).at(0);
      const Array out = whole.slice(0, {shift, shift + 4});
      execute("linalg." + op, operands, {{"out", out}});
      EXPECT_EQ(values_of(out), values_of(wanted)) << op;
    }
  }
}

TEST_P(LinalgBatch, AFailureInPlaceLeavesTheMatricesSoThatItsAdviceCanBeFollowed) {
  const Array a = definite_items({4}, 2);
  a[2].assign(array<double>({1}));
  const std::vector<double> before = values_of(a);
  EXPECT_THROW(linalg::potrf(a, {.out = a}), LinalgError);
  EXPECT_EQ(values_of(a), before);
}

TEST_P(LinalgBatch, APanicsIndexIsInTheWholeResult) {
  const Array a = definite_items({2, 3}, 2);
  const Array b = ones({3, 2, 1}, {.dtype = DType::f64}) * 1e200;
  a[1][2].assign(array<double>({1, 0, 0, 1e-200}, {2, 2}));
  const Array infinite = a.copy();
  infinite[1][0].assign(array<double>({1, 0, 0, inf}, {2, 2}));
  const Array singular = array<double>({1, 0}, {2, 1, 1});
  const ModeScope scope(Mode::any_panic);
  const auto expect = [](const std::function<void()>& action, const Dims& index, const char* origin) {
    const auto panic = thrown_by<Panic>(action);
    ASSERT_TRUE(panic);
    EXPECT_EQ(std::pair(panic->index(), panic->inf_count()), std::pair(index, int64_t{1})) << panic->what();
    EXPECT_TRUE(says(panic->what(), origin));
  };
  expect([&] { linalg::trsm(a, b); }, {1, 2, 1, 0}, "made by this op");
  expect([&] { linalg::trsv(a, b.squeeze({-1})); }, {1, 2, 1}, "made by this op");
  expect([&] { linalg::solve(a, b); }, {1, 2, 1, 0}, "made by this op");
  expect([&] { linalg::lstsq(a, b, {.rcond = 0}); }, {1, 2, 1, 0}, "made by this op");
  expect([&] { linalg::potrf(infinite); }, {1, 0, 1, 1}, "inherited: a");
  expect([&] { linalg::matrix_norm(infinite, {.ord = "1"}); }, {1, 0}, "inherited: a");
  expect([&] { linalg::slogdet(singular); }, {1}, "the matrix is singular");
}

TEST_P(LinalgBatch, IsOneOpWithTheFlopsOfAllItemsAndDoesNotWaitForEach) {
  const auto profile = [](const std::string& op, int64_t items) {
    const Array a = definite_items({items}, 6);
    const std::vector operands(op == "solve" || op == "potrs" || op == "trsm" ? 2 : 1, a);
    execute("linalg." + op, operands);
    profiler::reset();
    const ModeScope scope(Mode::all);
    execute("linalg." + op, operands);
    return nlohmann::json::parse(compact_report());
  };
  const auto transfers = [](const nlohmann::json& report) {
    int64_t calls = 0;
    for (const nlohmann::json& row : report.value("transfers", nlohmann::json::array()))
      calls += row.at("calls").get<int64_t>();
    return calls;
  };
  for (const std::string op : {"potrf", "potrs", "solve", "trsm", "getrf", "geqrf", "det"}) {
    const nlohmann::json one = profile(op, 1);
    const nlohmann::json many = profile(op, 40);
    ASSERT_EQ(many.at("ops").size(), 1U) << op;
    EXPECT_EQ(many["ops"][0].at("calls"), 1);
    EXPECT_EQ(many["blas"][0].at("items"), 40);
    EXPECT_DOUBLE_EQ(many["blas"][0].at("flops").get<double>(),
                     40 * one["blas"][0].at("flops").get<double>());
    EXPECT_LE(transfers(many), 2 * transfers(one)) << op;
    EXPECT_TRUE(!opx_test::on_gpu() || op == "trsm" || transfers(one) > 0) << op;
  }
}

TEST_P(LinalgBatch, ManyItemsHaveTheSameBitsOnAnyThreadCount) {
  const int before = threads();
  const Array a = definite_items({opx_test::by_device(1000, 20)}, 16);
  std::vector<std::vector<double>> results;
  for (const int count : {1, 3}) {
    set_threads(count);
    results.push_back(values_of(linalg::potrs(linalg::potrf(a), linalg::solve(a, a))));
  }
  set_threads(before);
  EXPECT_EQ(results[0], results[1]);
  const Array products = linalg::gemm(a, array<double>(results[0], a.shape()));
  EXPECT_LT(norm_max(products - eye(16, {.dtype = DType::f64})).item<double>(), 1e-14);
}

TEST_P(LinalgBatch, ManyEmptyItemsTakeNoTime) {
  const Array a = empty({int64_t{1} << 20, int64_t{1} << 20, 0, 0});
  for (const char* const op : {"potrf", "getrf", "inverse", "pinv", "geqrf", "gesvd", "syev"})
    EXPECT_EQ(execute(std::string("linalg.") + op, {a}).at(0).size(), 0);
  EXPECT_EQ(linalg::solve(a, a).shape(), a.shape());
  EXPECT_THAT(values_of(linalg::det(empty({2, 0, 0}))), ElementsAre(1, 1));
  EXPECT_THAT(values_of(linalg::geqrf(empty({2, 1, 0}), {.full = true}).q), ElementsAre(1, 1));
}

TEST_P(LinalgBatch, ABadCallIsRefused) {
  const Array a = definite_items({4}, 3);
  const Array vectors = a.select(-1, 0);
  EXPECT_REFUSED(ShapeError, linalg::solve(a, a.slice(0, {0, 2})), "[4] and [2] don't broadcast");
  EXPECT_REFUSED(ShapeError, linalg::solve(a, vectors), "b.expand_dims(-1)");
  EXPECT_REFUSED(ShapeError, linalg::trsv(a, vectors.transpose()), "order 3", "4 elements");
  EXPECT_REFUSED(ShapeError, linalg::potrf(a.swapaxes(0, 1)), "square");
  EXPECT_REFUSED(ShapeError, linalg::getrs(a, array<int64_t>({0, 1, 2}), a), "must be [4, 3]");
  EXPECT_REFUSED(ShapeError, linalg::inverse(a, {.out = a[0]}), "the result is [4, 3, 3]");
  const Array tall = a[0].broadcast_to({1 << 30, 1, 3, 3});
  EXPECT_REFUSED(ShapeError, linalg::solve(tall, tall.swapaxes(0, 1)), "too large");
}

}  // namespace
}  // namespace opx::test::matrices::batches
