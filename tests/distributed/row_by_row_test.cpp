// An op takes sharded rows if it leaves the sharded axis alone. Otherwise it refuses them.

#include <map>
#include <set>

#include "ranks.hpp"

namespace opx::test {
namespace {

using opx_test::panic_of;
using testing::HasSubstr;

/// Shards an axis of any extent. The first rank has one row, the last has the rest, and the others have none.
Array lopsided(const Array& whole, std::int64_t axis = 0) {
  const std::int64_t first = own_rank() == 0 ? 0 : 1;
  const std::int64_t end = is_last() ? whole.shape()[axis] : 1;
  return mpi::from_rows(all_ranks(), whole.moveaxis(axis, 0).slice(0, {first, end}).copy()).moveaxis(0, axis);
}

/// Calls each op on operands whose extents are all 3, with every choice of sharded operands and axis.
class EveryShardedOp : public testing::Test {
 protected:
  void try_op(const OpInfo& op, std::int64_t rank, std::int64_t variant) {
    std::vector<Array> whole;
    whole.reserve(op.operands.size());
    for (const std::string& name : op.operands) whole.push_back(operand_for(op, name, rank));
    const Attributes attributes = attributes_for(op, rank, variant);
    std::vector<Array> expected;
    if (thrown_by<Error>([&] { expected = execute(op.name, with_shards(whole, 0, 0), attributes); })) return;
    for (unsigned chosen = 1; chosen < 1U << whole.size(); ++chosen) {
      for (std::int64_t axis = 0; axis < rank; ++axis) {
        SCOPED_TRACE(testing::Message() << op.name << " of rank " << rank << ", variant " << variant
                                        << ", operand mask " << chosen << ", by axis " << axis);
        compare(op, with_shards(whole, chosen, axis), attributes, expected);
      }
    }
  }

  std::set<std::string> taken_;
  std::set<std::string> refused_;

 private:
  Array operand_for(const OpInfo& op, const std::string& name, std::int64_t rank) {
    const std::map<std::string, std::int64_t> ranks{{"weight", 2}, {"sorted", 1}, {"pivots", rank - 1}};
    const Dims shape = std::vector<std::int64_t>(ranks.contains(name) ? ranks.at(name) : rank, 3);
    const auto takes = [&](DType dtype) { return std::ranges::count(op.dtypes, dtype) > 0; };
    Array x = drawn(engine_, shape, DType::f64);
    if (name == "indices" || name == "pivots" || !(takes(DType::f64) || takes(DType::c128)))
      return (abs(x) / 1.5).astype(DType::i64);
    if (shape.size() > 1) x += eye(3, {.dtype = DType::f64}) * 20;
    return name == "sorted" ? sort(x) : x.astype(takes(DType::f64) ? DType::f64 : DType::c128);
  }

  /// The variant is the axis that the op works along. If it equals the rank, the op gets no axis.
  static Attributes attributes_for(const OpInfo& op, std::int64_t rank, std::int64_t variant) {
    Attributes all{{"k", 1},     {"q", 0.3},     {"n", 2},
                   {"shift", 1}, {"repeats", 2}, {"condition", cond::less(0)}};
    std::vector<std::int64_t> widths(2 * rank, 0);
    std::vector<std::int64_t> reps(rank, 1);
    if (variant < rank) {
      widths[2 * variant + 1] = reps[variant] = 2;
      all.insert({{"axis", variant - rank}, {"axes", Dims{variant}}});
    }
    all.insert({{"widths", widths}, {"reps", reps}});
    std::erase_if(all, [&](const auto& entry) { return std::ranges::count(op.options, entry.first) == 0; });
    return all;
  }

  /// Returns copies, since some ops write their operands.
  [[nodiscard]] std::vector<Array> with_shards(std::vector<Array> arrays, unsigned chosen,
                                               std::int64_t axis) const {
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      arrays[i] = arrays[i].copy();
      if (((chosen >> i) & 1U) == 0 || axis >= arrays[i].rank()) continue;
      const std::int64_t first = mpi::first_row(rows_);
      const Array part = arrays[i].moveaxis(axis, 0).slice(0, {first, first + mpi::local(rows_).size()});
      arrays[i] = mpi::with_rows(rows_, part).moveaxis(0, axis);
    }
    return arrays;
  }

  void compare(const OpInfo& op, const std::vector<Array>& operands, const Attributes& attributes,
               const std::vector<Array>& expected) {
    if (std::ranges::none_of(operands, mpi::is_sharded)) return;
    std::vector<Array> results;
    try {
      results = execute(op.name, operands, attributes);
    } catch (const ConfigError& error) {
      EXPECT_THAT(error.what(), testing::AllOf(HasSubstr("sharded"), HasSubstr("mpi::gather")));
    } catch (const ShapeError& error) {
      EXPECT_THAT(error.what(), testing::ContainsRegex("sharded|other ranks|each rank|across ranks"));
    }
    (results.empty() ? refused_ : taken_).insert(op.name);
    if (results.empty()) return;
    ASSERT_EQ(results.size(), expected.size());
    for (std::size_t i = 0; i < results.size(); ++i) EXPECT_TRUE(same(results[i], expected[i], 1e-11)) << i;
  }

  std::mt19937 engine_{1};
  Array rows_ = lopsided(zeros({3}));
};

TEST_F(EveryShardedOp, GivesTheWholeAnswerOrRefuses) {
  // ops_test.cpp has the elementwise ops, and the reductions of one operand.
  const std::set<std::string> reductions{"reduce", "statistics", "index_reduce", "match_condition"};
  for (const OpInfo& op : ops()) {
    const auto has = [&](const char* option) { return std::ranges::count(op.options, option) > 0; };
    if (op.op_class == "transform" || op.op_class == "pairwise") continue;
    if (reductions.contains(op.op_class) && has("axes")) continue;
    const bool has_variants = has("axis") || has("axes") || has("widths") || has("reps");
    for (std::int64_t rank = 3; rank > 0; --rank) {
      for (std::int64_t variant = has_variants ? 0 : rank; variant <= rank; ++variant)
        try_op(op, rank, variant);
    }
  }
  EXPECT_THAT(taken_, testing::IsSupersetOf({"sort",           "argsort",     "top_k",
                                             "median",         "quantile",    "searchsorted",
                                             "isin",           "take",        "take_along_axis",
                                             "put_along_axis", "scatter_add", "roll",
                                             "repeat",         "diff",        "pad",
                                             "tile",           "cumsum",      "cumprod",
                                             "layer_norm",     "rms_norm",    "linear",
                                             "attention",      "tril",        "triu",
                                             "trace"}));
  for (const char* name :
       {"potrf",       "potrs",        "getrf", "getrs",   "geqrf", "gesvd", "syev", "heev",
        "solve",       "inverse",      "det",   "slogdet", "rcond", "lstsq", "pinv", "matrix_rank",
        "matrix_norm", "matrix_power", "cross", "trsv",    "trsm",  "gemm"})
    EXPECT_THAT(taken_, testing::Contains(std::string("linalg.") + name));
  for (const char* name : {"unique", "unique_all", "histogram", "bincount", "diag", "linalg.tensordot"})
    EXPECT_TRUE(refused_.contains(name) && !taken_.contains(name)) << name;
}

TEST(RowByRow, GivesEachOfSeveralResults) {
  std::mt19937 engine(2);
  const Array whole = drawn(engine, {2, 5, 4, 4}, DType::f64) + eye(4, {.dtype = DType::f64}) * 20;
  const Array x = lopsided(whole, 1);
  const auto agree = [](const std::vector<Array>& given, const std::vector<Array>& expected) {
    for (std::size_t i = 0; i < given.size(); ++i) {
      ASSERT_EQ(given[i].has_value(), expected[i].has_value()) << i;
      EXPECT_TRUE(!given[i].has_value() || (mpi::is_sharded(given[i]) && same(given[i], expected[i], 1e-11)))
          << i;
    }
  };
  const auto all_results = [](const Array& a) {
    const TopK top = top_k(a, 1, {.axis = 0});
    const linalg::Lu lu = linalg::getrf(a, {.out = zeros_like(a)});
    const linalg::Qr qr = linalg::geqrf(a);
    const linalg::Svd svd = linalg::gesvd(a);
    const linalg::Svd values = linalg::gesvd(a, {.vectors = false});
    const linalg::Eigensystem spectrum = linalg::syev(a, {.vectors = false});
    const linalg::LogDeterminant logarithm = linalg::slogdet(a);
    const linalg::LeastSquares fit = linalg::lstsq(a, ones({4}, {.dtype = DType::f64}));
    return std::vector{top.values,
                       top.indices,
                       lu.lu,
                       lu.pivots,
                       qr.q,
                       qr.r,
                       svd.u,
                       svd.s,
                       svd.vt,
                       values.u,
                       values.s,
                       spectrum.values,
                       spectrum.vectors,
                       logarithm.sign,
                       logarithm.log_abs,
                       fit.x,
                       fit.residuals,
                       fit.rank,
                       fit.s};
  };
  agree(all_results(x), all_results(whole));
}

TEST(RowByRow, FindsTheShardedAxisOfAResultOfAnotherRank) {
  std::mt19937 engine(3);
  const Array whole = drawn(engine, {5, 2, 6}, DType::f32);
  const Array x = unevenly(engine, whole);
  const Array fractions = array<double>({0.1, 0.5, 0.9});
  for (const bool keep_dims : {false, true}) {
    const QuantileOptions options{.axes = {2}, .keep_dims = keep_dims};
    EXPECT_TRUE(same(quantile(x, fractions, options), quantile(whole, fractions, options)));
  }
  EXPECT_TRUE(same(tile(x, {2, 1, 1, 3}), tile(whole, {2, 1, 1, 3})));
  EXPECT_TRUE(same(tile(x, {2}), tile(whole, {2})));
  const PadWidths widths{{0, 0}, {1, 0}, {2, 3}};
  EXPECT_TRUE(same(pad(x, widths, {.value = 7}), pad(whole, widths, {.value = 7})));
  const PadOptions mirror{.mode = PadMode::reflect};
  EXPECT_TRUE(same(pad(lopsided(whole), widths, mirror), pad(whole, widths, mirror)));
  const Array counts = array<int>({0, 3});
  EXPECT_TRUE(same(repeat(x, counts, {.axis = 1}), repeat(whole, counts, {.axis = 1})));
  const Array one = full({}, 1, {.dtype = DType::i64});
  EXPECT_TRUE(same(take(x, one, {.axis = 1}), take(whole, one, {.axis = 1})));
  EXPECT_THROW_SAYING(ConfigError, pad(x, 1), "can't be padded");
  EXPECT_THROW_SAYING(ShapeError, sort(x, {.axis = 3}), "no axis 3");
}

TEST(RowByRow, RunsATransformersLayersOnAShardedBatch) {
  std::mt19937 engine(4);
  const Array tokens = abs(drawn(engine, {5, 3}, DType::i32));
  const Array table = drawn(engine, {5, 4}, DType::f32);
  const Array weight = drawn(engine, {8, 4}, DType::f32) / 8;
  const Array gain = drawn(engine, {4}, DType::f32);
  const auto model = [&](const Array& ids) {
    const Array x = layer_norm(take(table, ids, {.axis = 0}), {.gain = gain, .bias = gain});
    const Array heads =
        linear(x, weight, {.activation = Activation::gelu}).reshape({5, 3, 2, 4}).swapaxes(1, 2);
    const Array mask = (ids > 0).expand_dims(1).expand_dims(1);
    return rms_norm(attention(heads, heads, heads, {.mask = mask, .causal = true}), {.gain = gain});
  };
  EXPECT_TRUE(same(model(lopsided(tokens)), model(tokens), 1e-4));
}

TEST(RowByRow, TakesOnlyABatchedOptionSharded) {
  std::mt19937 engine(5);
  const Array q = drawn(engine, {5, 3, 4}, DType::f64);
  const Array mask = drawn(engine, {5, 1, 3}, DType::f64);
  const Array expected = attention(q, q, q, {.mask = mask});
  EXPECT_TRUE(same(attention(q, q, q, {.mask = lopsided(mask)}), expected, 1e-11));
  EXPECT_TRUE(same(attention(lopsided(q), q, q, {.mask = mask}), expected, 1e-11));
  EXPECT_THROW_SAYING(ConfigError, attention(q, q, q, {.mask = lopsided(mask, 2)}), "mpi::gather");
  const Array gain = lopsided(q[0][0]);
  const Array counts = lopsided(ones({4}, {.dtype = DType::i64}));
  for (const Array& x : {q, lopsided(q)}) {
    EXPECT_THROW_SAYING(ConfigError, layer_norm(x, {.gain = gain}), "mpi::gather");
    EXPECT_THROW_SAYING(ConfigError, linear(x, eye(4, {.dtype = DType::f64}), {.bias = gain}), "mpi::gather");
    EXPECT_THROW_SAYING(ConfigError, quantile(x, gain * 0, {.axes = {2}}), "mpi::gather");
    EXPECT_THROW_SAYING(ConfigError, repeat(x, counts, {.axis = 2}), "mpi::gather");
  }
  EXPECT_THROW_SAYING(ConfigError, bincount(ones({4}, {.dtype = DType::i64}), {.weights = gain}),
                      "mpi::gather");
}

TEST(RowByRow, WritesAShardedOutOrTarget) {
  std::mt19937 engine(6);
  const Array whole = drawn(engine, {5, 3, 3}, DType::f64);
  const Array x = lopsided(whole);
  const Array out = empty_like(x);
  sort(x, {.out = out});
  EXPECT_TRUE(same(out, sort(whole)));
  const Array traces = lopsided(zeros({5}, {.dtype = DType::f64}));
  trace(x, {.out = traces});
  EXPECT_TRUE(same(traces, trace(whole)));
  const Array target = full_like(x, 2);
  put_along_axis(target, argmax(x, {.axes = {2}, .keep_dims = true}), 9);
  EXPECT_TRUE(
      same(target, put_along_axis(full_like(whole, 2), argmax(whole, {.axes = {2}, .keep_dims = true}), 9)));
  EXPECT_THROW_SAYING(ShapeError, tril(x, {.out = whole}), "out must be too");
  EXPECT_THROW_SAYING(ShapeError, tril(whole, {.out = out}), "Pass a plain out");
  EXPECT_THROW_SAYING(ConfigError, put_along_axis(whole, argsort(x), 9), "only its own rows");
}

TEST(RowByRow, APanicHasTheGlobalIndex) {
  const Array whole = ones({2, 5, 1, 1}, {.dtype = DType::f64}) * eye(2, {.dtype = DType::f64});
  whole[1][4].assign(0);
  const Array x = lopsided(whole, 1);
  const ModeScope scope(Mode::any_panic);
  EXPECT_EQ(panic_of([&] { mpi::gather(linalg::slogdet(x).sign); }).index(), (Dims{1, 4}));
  EXPECT_EQ(panic_of([&] { mpi::gather(rms_norm(x, {.epsilon = 0})); }).index(), (Dims{1, 4, 0, 0}));
}

TEST(RowByRow, AFailedFactorisationNamesTheGlobalItem) {
  // Of two matrices, each of two ranks has just one.
  for (const std::int64_t count : {2, 5}) {
    const Array whole = ones({2, count, 1, 1}) * eye(2);
    whole[1][-1][1][0].assign(std::nan(""));
    const Array x = lopsided(whole, 1);
    const std::optional<LinalgError> error = thrown_by<LinalgError>([&] { linalg::inverse(x); });
    ASSERT_EQ(error.has_value(), is_last());
    if (!error) continue;
    const std::string item = "[1, " + std::to_string(count - 1);
    EXPECT_EQ(error->item(), (Dims{1, count - 1}));
    EXPECT_THAT(error->what(), HasSubstr("item " + item + "] of the batch"));
    EXPECT_THAT(error->what(), HasSubstr(", a" + item + ", 1, 0] is NaN"));
  }
}

TEST(RowByRow, ANanInABroadcastMatrixHasItsOwnIndex) {
  const Array a = array<float>({1, 0, NAN, 1}, {1, 2, 2});
  const Array b = mpi::from_rows(all_ranks(), ones({1, 2, 1}));
  EXPECT_THROW_SAYING(LinalgError, linalg::solve(a, b), "a[0, 1, 0] is NaN");
}

TEST(RowByRow, AViewKeepsTheShardedAxisOrRefuses) {
  std::mt19937 engine(7);
  const Array whole = drawn(engine, {1, 5, 4, 3}, DType::f32);
  const Array x = lopsided(whole, 1);
  using View = std::function<Array(const Array&)>;
  for (const View& view : std::vector<View>{
           [](const Array& a) {
             return a.permute({3, 1, 0, 2}).swapaxes(1, 3).moveaxis(-1, 0);
           },
           [](const Array& a) { return a.squeeze(); }, [](const Array& a) { return a.expand_dims(1); },
           [](const Array& a) { return a.expand_dims(2); },
           [](const Array& a) {
             return a.flip({2, 3});
           },
           [](const Array& a) { return a[0].select(2, -1); }, [](const Array& a) { return a.diagonal(-1); },
           [](const Array& a) { return a.split(2, 2)[1]; }, [](const Array& a) { return a.unstack(3)[2]; }})
    EXPECT_TRUE(same(view(x), view(whole)));
  for (const View& view : std::vector<View>{
           [](const Array& a) { return a.flip(); }, [](const Array& a) { return a.select(1, 0); },
           [](const Array& a) { return a.swapaxes(1, 2).diagonal(); },
           [](const Array& a) { return a.split(1, 5)[0]; }, [](const Array& a) { return a.unstack(1)[0]; },
           [](const Array& a) {
             return a.broadcast_to({2, 5, 4, 3});
           },
           [](const Array& a) {
             return broadcast_arrays({a, a})[0];
           },
           [](const Array& a) { return lopsided(mpi::gather(a)).squeeze(); },
           [](const Array& a) { return meshgrid({a[0].select(1, 0).select(1, 0)})[0]; }})
    EXPECT_THROW_SAYING(ConfigError, view(x), "mpi::gather");
  const Array column = x.select(3, 0);
  column.assign(7);
  whole.select(3, 0).assign(7);
  EXPECT_TRUE(same(x, whole));
}

}  // namespace
}  // namespace opx::test
