// An op on a sharded array gives what it gives in one process, which other suites hold to their references.

#include <filesystem>
#include <set>

#include "ranks.hpp"

namespace opx::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

double tolerance_of(DType dtype) { return dtype == DType::f16 ? 4e-3 : dtype == DType::f64 ? 1e-11 : 1e-4; }

/// Returns a handle to nothing if the op is refused.
Array attempt(const std::string& op, const std::vector<Array>& operands, const Attributes& attributes) try {
  return execute(op, operands, attributes)[0];
} catch (const Error&) {
  return {};
}

void expect_as_in_one_process(const std::string& op, const std::vector<Array>& sharded,
                              const std::vector<Array>& whole, const Attributes& attributes) {
  const Array expected = attempt(op, whole, attributes);
  const Array actual = attempt(op, sharded, attributes);
  ASSERT_EQ(actual.has_value(), expected.has_value()) << op << " of " << whole[0].dtype() << whole[0].shape();
  if (!expected.has_value()) return;
  const bool is_integer = expected.dtype() < DType::f16;
  EXPECT_TRUE(same(actual, expected, is_integer ? 0 : tolerance_of(expected.dtype())))
      << op << " of " << whole[0].dtype() << whole[0];
}

TEST(Sharded, GivesTheFiguresOfASmallTable) {
  const Array x = mpi::scatter(all_ranks(), array<double>({1, -9, 3, 4, 8, 9}, {3, 2}));
  EXPECT_EQ(x.shape(), (Dims{3, 2}));
  EXPECT_THAT(mean(x, {.axes = {0}}).to_vector<double>(),
              ElementsAre(testing::DoubleEq(4), testing::DoubleEq(4. / 3)));
  EXPECT_DOUBLE_EQ(var(x, {.axes = {0}}).at<double>({0}), 13);
  EXPECT_EQ(argmax(x).item<int>(), 5);
  EXPECT_EQ(linalg::iamax(x), 1);
  EXPECT_EQ(count(x, cond::greater(3)).item<int>(), 3);
  EXPECT_THAT(linalg::syrk(x, {.trans = true}).to_vector<int>(), ElementsAre(74, 75, 75, 178));
  EXPECT_THAT(mpi::gather(sum(x * 2, {.axes = {1}})).to_vector<int>(), ElementsAre(-16, 14, 34));
}

TEST(Sharded, EveryReductionAgreesOverAnyAxes) {
  const std::set<std::string> classes{"reduce", "statistics", "index_reduce", "match_condition"};
  std::mt19937 engine(1);
  for (const OpInfo& op : ops()) {
    if (!classes.contains(op.op_class) || std::ranges::count(op.options, "axes") == 0) continue;
    for (const DType dtype :
         {DType::boolean, DType::u8, DType::i8, DType::i64, DType::f16, DType::f32, DType::f64, DType::c64}) {
      for (int shape_index = 0; shape_index < 5; ++shape_index) {
        const Dims shape =
            std::vector<Dims>{{7}, {2, 3}, {5, 2, 3}, {0, 2}, {3, op.name == "prod" ? 2 : 230}}[shape_index];
        Array whole = drawn(engine, shape, dtype);
        if (op.name.ends_with("entropy") && dtype >= DType::f16 && dtype <= DType::f64)
          whole = abs(whole) / 8 + 0.125;
        if (dtype >= DType::f16 && whole.size() > 0 && engine() % 3 == 0)
          whole.reshape({-1}).slice(0, {4, 5}).assign(std::nan(""));
        Array x = unevenly(engine, whole);
        if (engine() % 3 == 0) std::tie(x, whole) = std::pair(x.transpose(), whole.transpose());
        Dims axes;
        for (std::int64_t axis = 0; axis < whole.rank(); ++axis) {
          if (engine() % 3 != 0) axes.push_back(axis);
        }
        Attributes attributes{{"axes", axes}, {"keep_dims", engine() % 2 == 0}};
        if (std::ranges::count(op.options, "condition") > 0) attributes["condition"] = cond::equal(1);
        if (op.name == "norm_p") attributes["p"] = 3;
        expect_as_in_one_process(op.name, {x}, {whole}, attributes);
      }
    }
  }
}

TEST(Sharded, EveryElementwiseOpAgrees) {
  std::mt19937 engine(2);
  for (const OpInfo& op : ops()) {
    if (op.op_class != "transform" && op.op_class != "pairwise") continue;
    const DType dtype = std::ranges::count(op.dtypes, DType::f32) > 0 ? DType::f32 : DType::u8;
    std::vector<Array> whole;
    whole.reserve(op.operands.size());
    for (std::size_t i = 0; i < op.operands.size(); ++i)
      whole.push_back(
          drawn(engine, i == 0 ? Dims{5, 3} : std::vector<Dims>{{5, 3}, {3}, {5, 1}}[engine() % 3], dtype));
    std::vector<Array> sharded = whole;
    sharded[0] = unevenly(engine, whole[0]);
    expect_as_in_one_process(op.name, sharded, whole, {});
  }
}

TEST(Sharded, RefusesToBeReadAsAWhole) {
  std::mt19937 engine(3);
  const Array whole = drawn(engine, {4, 4}, DType::f64);
  const Array x = mpi::scatter(all_ranks(), whole);
  for (const auto& read : std::vector<std::function<void()>>{
           [&] { static_cast<void>(x.to_vector<double>()); }, [&] { static_cast<void>(x.data<double>()); },
           [&] {
             static_cast<void>(x.slice(0, {0, 1}));
           },
           [&] { static_cast<void>(x.reshape({16})); }, [&] { static_cast<void>(to_bytes(x)); },
           [&] {
             concatenate({whole, whole, whole, x});
           },
           [&] { std::cout << x; }})
    EXPECT_THAT(message_of<ConfigError>(read), HasSubstr("mpi::gather"));
}

TEST(Sharded, TakesOutsViewsCopiesAndFusedFunctions) {
  std::mt19937 engine(4);
  const Array whole = drawn(engine, {6, 70}, DType::f32);
  const Array x = unevenly(engine, whole);
  const Array y = zeros_like(x);
  y.assign(2);
  y.slice(1, {0, 1}).assign(whole.slice(1, {0, 1}));
  y *= x;
  const Array expected = whole * 2;
  expected.slice(1, {0, 1}).assign(square(whole.slice(1, {0, 1})));
  EXPECT_TRUE(same(y, expected));
  EXPECT_TRUE(same(where(match(x, cond::less(0)), 0.5, x).astype(DType::f16),
                   where(whole < 0, 0.5, whole).astype(DType::f16)));
  EXPECT_TRUE(same(softmax(x, {.axes = {1}}), softmax(whole, {.axes = {1}}), 1e-6));
  EXPECT_TRUE(same(mpi::with_rows(x, cumsum(mpi::local(x), {.axis = 1})), cumsum(whole, {.axis = 1})));
  const auto chain = fuse([&](const Array& a) { return a * whole + 1; });
  EXPECT_TRUE(same(chain(x, {.out = y}), whole * whole + 1));
  const auto total = fuse([](const Array& a) { return sum(a * a, {.axes = {0}}); });
  const Array out = empty({70});
  total(x, {.out = out});
  EXPECT_TRUE(same(out, sum(whole * whole, {.axes = {0}})));
  const auto centre = fuse([](const Array& a) {
    const Array top = max(a, {.axes = {0}});
    return std::pair(a - top, top);
  });
  const auto [centred, top] = centre(x, {.out = {y, {}}});
  EXPECT_TRUE(same(top, max(whole, {.axes = {0}})));
  EXPECT_TRUE(same(centred, whole - top));
  EXPECT_TRUE(same(y, whole - top));
  EXPECT_THAT(message_of<ShapeError>([&] { exp(x, {.out = whole}); }), HasSubstr("out must be too"));
  EXPECT_THAT(message_of<ShapeError>([&] { return x + ones({5, 70}); }), HasSubstr("all 6 rows"));
  const auto captures = fuse([&](const Array& a) { return a + exp(x); });
  EXPECT_THAT(message_of<ConfigError>([&] { captures(whole); }), HasSubstr("Pass it as an argument"));
  const auto unfusable = fuse([&](const Array& a) { return a + softmax(x, {.axes = {1}}); });
  EXPECT_THAT(message_of<ConfigError>([&] { unfusable(whole); }), HasSubstr("softmax can't be fused"));
}

TEST(Sharded, KeepsItsAccuracyAtTheEndsOfTheRange) {
  const auto shared = [](const Array& whole) { return mpi::scatter(all_ranks(), whole); };
  EXPECT_NEAR(var(shared(array<double>({0.1, 0.2, 0.7, 1.3, 0.4, 0.9, 2.1}) + 0x1p40)).item<double>(),
              var((array<double>({0.1, 0.2, 0.7, 1.3, 0.4, 0.9, 2.1}) + 0x1p40) - 0x1p40).item<double>(),
              1e-13);
  EXPECT_DOUBLE_EQ(norm2(shared(array<double>({3e300, 4e300}))).item<double>(), 5e300);
  EXPECT_EQ(sum(shared(array<float>({6e4, 6e4, -6e4, -6e4, 1}).astype(DType::f16))).item<double>(), 1);
  EXPECT_NEAR(prod(shared(array<float>({1e30, 1e30, 1e-30, 1e-30}))).item<double>(), 1, 1e-6);
  constexpr std::int64_t least = std::numeric_limits<std::int64_t>::min();
  EXPECT_EQ(argamax(shared(array<std::int64_t>({least + 2, least + 1, least}))).item<int>(), 2);
  EXPECT_EQ(argmax(shared(array<double>({-0.0, 0.0, -0.0}))).item<int>(), 0);
}

TEST(Sharded, MultipliesAndSolves) {
  std::mt19937 engine(5);
  for (const DType dtype : {DType::f32, DType::f64, DType::c64, DType::f16}) {
    for (const Dims& shape : {Dims{2, 3}, Dims{11, 20}}) {
      const Array whole = drawn(engine, shape, dtype);
      const Array x = unevenly(engine, whole);
      const Array square = drawn(engine, {shape[1], shape[1]}, dtype);
      expect_as_in_one_process("linalg.gemm", {x.transpose(), x}, {whole.transpose(), whole},
                               {{"alpha", 0.5}});
      expect_as_in_one_process("linalg.gemm", {whole.transpose(), x}, {whole.transpose(), whole}, {});
      expect_as_in_one_process("linalg.gemm", {x, square}, {whole, square}, {});
      expect_as_in_one_process("linalg.gemm", {square, x.transpose()}, {square, whole.transpose()}, {});
      expect_as_in_one_process("linalg.syrk", {x}, {whole}, {{"trans", true}});
      const Array triangle = square + eye(shape[1], {.dtype = dtype}) * 50;
      expect_as_in_one_process("linalg.trsm", {triangle, x.transpose()}, {triangle, whole.transpose()}, {});
      expect_as_in_one_process("linalg.iamax", {x}, {whole}, {});
      const Array column = x.slice(1, {0, 1}).reshape({-1});
      const Array whole_column = whole.slice(1, {0, 1}).reshape({-1});
      expect_as_in_one_process("linalg.gemv", {x, square.tad(0, {1})}, {whole, square.tad(0, {1})}, {});
      expect_as_in_one_process("linalg.gemv", {x, column}, {whole, whole_column}, {{"trans", true}});
      expect_as_in_one_process("linalg.dot", {column, whole_column}, {whole_column, whole_column}, {});
      if (dtype == DType::f16) continue;
      const Array out = square.copy();
      linalg::syrk(x.transpose(), {.uplo = Uplo::upper, .beta = 2, .out = out});
      EXPECT_TRUE(
          same(out, linalg::syrk(whole.transpose(), {.uplo = Uplo::upper, .beta = 2, .out = square}), 1e-5));
    }
  }
}

TEST(Sharded, LoadsItsOwnRowsOfAnyFile) {
  std::mt19937 engine(6);
  int first_process = getpid();
  MPI_Bcast(&first_process, 1, MPI_INT, 0, MPI_COMM_WORLD);
  const std::string stem = testing::TempDir() + "opx-rows-" + std::to_string(first_process);
  for (const Dims& shape : {Dims{9}, Dims{2, 3}, Dims{7, 2, 3}, Dims{0, 3}, Dims{3, 0}}) {
    for (const char* ending : {".npy", ".f.npy", ".npy.gz"}) {
      const Array whole = drawn(engine, shape, DType::i16).copy(ending[1] == 'f' ? Order::f : Order::c);
      if (own_rank() == 0) save(stem + ending, whole);
      mpi::barrier(all_ranks());
      const Array x = mpi::load(all_ranks(), stem + ending);
      const std::int64_t share = shape[0] / rank_count();
      EXPECT_EQ(mpi::local(x).shape()[0], share + (own_rank() < shape[0] % rank_count() ? 1 : 0));
      EXPECT_TRUE(same(x, whole)) << ending;
      if (own_rank() == 0) std::filesystem::remove(stem + ending);
    }
  }
}

TEST(Sharded, ScattersFromAndGathersToAnyRoot) {
  std::mt19937 engine(7);
  const Array whole = drawn(engine, {3, 5, 2}, DType::c64).transpose();
  const int root = rank_count() - 1;
  const Array x = mpi::scatter(all_ranks(), own_rank() == root ? whole : Array(), {.root = root});
  const std::int64_t first = mpi::first_row(x);
  EXPECT_TRUE(same(mpi::local(x), whole.slice(0, {first, first + mpi::local(x).shape()[0]})));
  const Array back = mpi::gather(x.transpose(), {.root = root});
  EXPECT_TRUE(own_rank() == root ? static_cast<bool>(same(back, whole.transpose())) : !back.has_value());
}

TEST(Sharded, LivesOnAnyCommunicatorUntilThatIsFreed) {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, own_rank() % 2, 0, &half);
  const Array x = mpi::from_rows(half, ones({1}));
  EXPECT_EQ(sum(x).item<int>(), (rank_count() + 1 - own_rank() % 2) / 2);
  MPI_Comm_free(&half);
  EXPECT_THAT(message_of<ScopeError>([&] { sum(x); }), HasSubstr("freed"));
}

}  // namespace
}  // namespace opx::test
