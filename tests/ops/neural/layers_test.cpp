#include <cmath>
#include <functional>

#include "support/checks.hpp"
#include "support/profile.hpp"

namespace opx_test::layers {
namespace {

using opx::Activation;
using opx::attention;
using opx::layer_norm;
using opx::linear;
using opx::rms_norm;

OPX_SUITE_ON_EACH_DEVICE(Layers);

Array floats_of(const Values& values, const Dims& shape, DType dtype = DType::f32) {
  const opx::ModeScope unchecked(Mode::disabled);
  return opx::array<double>(values, shape).astype(dtype);
}

Array vector_in(const Values& values, DType dtype = DType::f32) {
  return floats_of(values, {values.size()}, dtype);
}

void expect_close(const Array& result, const Values& wanted, double within = 5e-7,
                  opx::Site site = opx::Site::here()) {
  const testing::ScopedTrace trace(site.file, site.line, "the call");
  EXPECT_THAT(values_of(result), testing::Pointwise(testing::NanSensitiveDoubleNear(within), wanted));
}

TEST_P(Layers, GivePyTorchsValues) {
  const Array x = floats_of({1, 2, 4, -3, 0, 9}, {2, 3});
  const Array gain = vector_in({1, 2, 0.5});
  expect_close(layer_norm(x, {.gain = gain, .bias = vector_in({0, 1, -1})}),
               {-1.0690415, 0.4654792, -0.331849, -0.9805805, 0.2155356, -0.3135937});
  expect_close(rms_norm(x, {.gain = gain}), {0.3779642, 1.5118568, 0.7559284, -0.5477225, 0, 0.8215837});
  expect_close(rms_norm(vector_in({1, inf})), {0, nan});

  const Array weight = floats_of({0.5, -1, 0.25, 1, 0, -0.125}, {2, 3}, DType::bf16);
  const Array bias = vector_in({0.25, -1});
  expect_close(linear(x, weight, {.bias = bias}), {-0.25, -0.5, 1, -5.125});
  expect_close(linear(x, weight, {.bias = bias, .activation = Activation::gelu}),
               {-0.1003234, -0.1542688, 0.8413447, -8e-7});
  expect_close(opx::execute("linear", {x, weight}, {{"bias", bias}, {"activation", "gelu_tanh"}}).at(0),
               {-0.1003246, -0.154286, 0.841192, -1e-7});

  const Array q = floats_of({1, 0, 0.5, 2}, {2, 2});
  const Array k = floats_of({1, 1, 0, -1, 2, 0.5}, {3, 2});
  const Array v = floats_of({1, 2, 4}, {3, 1});
  const opx::ModeScope watched(Mode::any_panic);
  expect_close(attention(q, k, v), {2.8679553, 2.2319085});
  expect_close(attention(q, k, v, {.causal = true}), {1.3302385, 2.2319085});  // As causal_lower_right does.
  expect_close(
      attention(q, k, v, {.mask = floats_of({1, 0, 1, 0, 0, 0}, {2, 3}, DType::boolean), .scale = 2}),
      {3.6423912, 0});
  expect_close(attention(q, k, v, {.mask = floats_of({0, 1, -inf, -inf, -inf, -inf}, {2, 3})}),
               {1.5727043, 0});
}

TEST_P(Layers, NormsKeepTheirDigitsAtAnyMagnitude) {
  const double unit = std::sqrt(0.5);
  for (const auto& [dtype, base] : {std::pair{DType::f32, 0x1p23}, {DType::f64, 0x1p52}}) {
    expect_close(layer_norm(vector_in({base, base, base + 1}, dtype), {.epsilon = 0}),
                 {-unit, -unit, 2 * unit});
  }
  for (const auto& [dtype, size] : {std::pair{DType::f16, 60000.0},
                                    {DType::bf16, 3e38},
                                    {DType::f32, 1e30},
                                    {DType::f32, 1e-40},
                                    {DType::f64, 1.7e308},
                                    {DType::f64, 1e-320}}) {
    SCOPED_TRACE(size);
    const Array x = vector_in({size, size, -size, -size}, dtype);
    expect_close(rms_norm(x, {.epsilon = 0}), {1, 1, -1, -1});
    expect_close(layer_norm(x, {.epsilon = 0}), {1, 1, -1, -1});
    expect_close(layer_norm(vector_in({size, size, size}, dtype)), {0, 0, 0});
  }
}

TEST_P(Layers, AnOverflowOnTheWayLeavesTheResultRight) {
  const opx::ModeScope watched(Mode::any_panic);
  for (const auto& [dtype, huge] :
       {std::pair{DType::f32, 0x1p127}, {DType::bf16, 0x1p127}, {DType::f64, 0x1p1023}}) {
    SCOPED_TRACE(dtype);
    const Array x = floats_of({huge, huge}, {1, 2}, dtype);
    const Array weight = floats_of({4, -4, 4, -5, 1, 1}, {3, 2}, dtype);
    expect_close(linear(x, weight, {.activation = Activation::tanh}), {0, -1, 1});
    expect_close(linear(x, weight, {.bias = vector_in({0, 0, -huge}, dtype)}), {0, -huge, huge});
    const Array v = floats_of({1, 2, 4}, {3, 1}, dtype);
    expect_close(attention(x, weight, v), {4});
    expect_close(attention(x, floats_of({-8, -8, -4, -4, -4, -4}, {3, 2}, dtype), v), {3});
    expect_close(attention(x * 0, weight.slice(0, {.stop = 2}), x.transpose()), {huge});
  }
  const Array wide = floats_of({60000, 60000}, {1, 2}, DType::f16);
  expect_close(linear(wide, wide, {.activation = Activation::sigmoid}), {1});
  expect_close(attention(wide, wide, wide), {60000, 60000});
  expect_close(opx::linalg::gemv(floats_of({0x1p127, 0x1p127}, {1, 2}, DType::bf16),
                                 vector_in({4, 4}, DType::bf16), {.alpha = 0x1p-130}),
               {1});
}

TEST_P(Layers, AnOverflowBesideAnInfMakesNoNan) {
  for (const auto& [dtype, huge] : {std::pair{DType::f32, 3e38}, {DType::f64, 1.7e308}}) {
    const Array x = floats_of({huge, huge, -inf, -inf, huge, huge, inf, 1, -inf}, {3, 3}, dtype);
    const Array weight = opx::full({1, 3}, 2, {.dtype = dtype});
    EXPECT_THAT(values_of(linear(x, weight)), same_values({-inf, -inf, nan}));
    const opx::ModeScope watched(Mode::any_panic);
    expect_close(linear(x[0], weight, {.activation = Activation::tanh}), {-1});
    expect_close(linear(vector_in({huge, huge, 0}, dtype), weight,
                        {.bias = vector_in({-inf}, dtype), .activation = Activation::tanh}),
                 {-1});
  }
}

TEST_P(Layers, NormsTakeANarrowGainAndBias) {
  const Array x = vector_in({1, 2, 4});
  const Array gain = vector_in({1, 2, 0.5}, DType::bf16);
  expect_close(layer_norm(x, {.gain = gain, .bias = vector_in({0, 1, -1}, DType::f16)}),
               {-1.0690415, 0.4654792, -0.331849});
  expect_close(rms_norm(x, {.gain = gain}), {0.3779642, 1.5118568, 0.7559284});
  EXPECT_REFUSED(opx::DTypeError, rms_norm(x.astype(DType::f64), {.gain = gain}), "gain is bf16");
}

TEST_P(Layers, AMaskedKeyTakesNoPartWhateverItHolds) {
  const opx::ModeScope watched(Mode::any_panic);
  const Array q = floats_of({1, 1}, {2, 1});
  const Array k = floats_of({0, nan, 0}, {3, 1});
  const Array v = floats_of({1, nan, 3}, {3, 1});
  expect_close(attention(q, k, v, {.mask = vector_in({1, 0, 1}, DType::boolean)}), {2, 2});
  expect_close(attention(q, k, v, {.mask = vector_in({0, -inf, 0}), .causal = true}), {1, 2});
}

TEST_P(Layers, APanicSaysWhichArrayHeldTheValue) {
  const Array clean = floats_of({1, 2, 3, 5}, {2, 2});
  const Array holed = floats_of({1, 2, nan, 5}, {2, 2});
  const opx::ModeScope watched(Mode::any_panic);
  Array made = opx::ones({2});
  EXPECT_THROW(opx::sqrt(vector_in({1, -1}), {.out = made}), opx::Panic);
  const auto expect_panic = [](const auto& call, const char* op, std::int64_t count, const Dims& index,
                               const std::vector<std::string>& facts) {
    const opx::Panic panic = panic_of(call);
    EXPECT_EQ(panic.op(), op);
    EXPECT_EQ(panic.nan_count() + panic.inf_count(), count) << panic.what();
    EXPECT_EQ(panic.index(), index) << panic.what();
    EXPECT_THAT(panic.what(), mentions(facts));
  };
  const std::string source = "was first made by sqrt";
  const Array in_place = holed.copy();
  expect_panic([&] { layer_norm(in_place, {.out = in_place}); }, "layer_norm", 2, {1, 0}, {"inherited: x"});
  expect_panic([&] { layer_norm(clean, {.bias = made}); }, "layer_norm", 2, {0, 1},
               {"inherited: bias", source});
  expect_panic([&] { rms_norm(clean, {.gain = made}); }, "rms_norm", 2, {0, 1}, {"inherited: gain", source});
  expect_panic([&] { layer_norm(opx::ones({2}), {.epsilon = 0}); }, "layer_norm", 2, {0},
               {"made by", "constant row"});

  expect_panic([&] { linear(holed, clean, {.activation = Activation::relu}); }, "linear", 2, {1, 0},
               {"inherited: x"});
  expect_panic([&] { linear(clean, holed.astype(DType::f16)); }, "linear", 2, {0, 1}, {"inherited: weight"});
  expect_panic([&] { linear(clean, clean, {.bias = made}); }, "linear", 2, {0, 1},
               {"inherited: bias", source});
  const Array half = floats_of({1, 2, 3, 300}, {2, 2}, DType::f16);
  expect_panic([&] { linear(half, half); }, "linear", 1, {1, 1}, {"made by", "overflow of f16"});

  expect_panic([&] { attention(holed, clean, clean); }, "attention", 2, {1, 0}, {"inherited: q"});
  expect_panic([&] { attention(clean, holed, clean, {.causal = true}); }, "attention", 2, {1, 0},
               {"inherited: k"});
  const Array batch = opx::stack({clean, holed});
  expect_panic([&] { attention(clean, clean, batch, {.causal = true}); }, "attention", 1, {1, 1, 0},
               {"inherited: v"});
  expect_panic([&] { attention(clean, clean, clean, {.mask = made}); }, "attention", 4, {0, 0},
               {"inherited: mask", source});
  expect_panic(
      [&] {
        attention(clean, clean, clean, {.mask = vector_in({0, inf})});
      },
      "attention", 4, {0, 0}, {"made by", "inf in mask"});

  EXPECT_THAT(values_of(linear(clean, clean, {.bias = opx::full({2}, -inf)})), Each(-inf));
}

TEST_P(Layers, ADumpHasTheArraysAmongTheOptions) {
  const std::filesystem::path root = new_folder();
  opx::set_panic({.dump = root});
  {
    const opx::ModeScope watched(Mode::any_panic);
    const Array one = opx::ones({1, 1});
    EXPECT_THROW(
        linear(one, one.astype(DType::bf16), {.bias = vector_in({nan}), .activation = Activation::relu}),
        opx::Panic);
  }
  opx::set_panic({});
  ASSERT_FALSE(std::filesystem::is_empty(root));
  const std::filesystem::path dump = std::filesystem::directory_iterator(root)->path();
  EXPECT_THAT(opx::replay(dump).panic.value().what(), HasSubstr("inherited: bias"));
  opx::save(dump / "bias.npy", vector_in({-3}));
  expect_close(opx::replay(dump).results.at(0), {0});
  std::filesystem::remove_all(root);
}

TEST_P(Layers, EachIsOneRowOfTheProfile) {
  const Array x = opx::ones({2, 3, 4});
  const Array row = opx::ones({4});
  const Array weight = opx::ones({4, 4}, {.dtype = DType::bf16});
  {
    const opx::ModeScope recorded(Mode::all);
    layer_norm(x, {.gain = row, .bias = row});
    linear(x, weight.transpose(), {.bias = row});
    attention(x, x, x);
  }
  const Json report = profile();
  EXPECT_EQ(total(rows_like(report.at("ops"), {{"class", "neural"}}), "calls"), 3);
  EXPECT_EQ(calls_of(report, "linalg.gemm") + calls_of(report, "add"), 0);
  expect_row(report.at("ops"), {{"name", "layer_norm"}, {"bytes", 2 * 96 + 2 * 16}});
  expect_row(report.at("blas"),
             {{"routine", "bgemm"}, {"m", 6}, {"flops", 2 * 6 * 4 * 4}, {"copied_bytes", 0}});
  expect_row(report.at("blas"), {{"routine", "sgemm_batch"}, {"flops", 2 * 2 * (2 * 3 * 3 * 4)}});
}

TEST_P(Layers, OutMayOverlapAnyArray) {
  const std::vector<std::function<Array(const std::vector<Array>&, const Array&)>> calls{
      [](const auto& a, const Array& out) {
        return layer_norm(a[0], {.gain = a[1][0], .bias = a[2][1], .out = out});
      },
      [](const auto& a, const Array& out) { return linear(a[0], a[1], {.bias = a[2][0], .out = out}); },
      [](const auto& a, const Array& out) {
        return attention(a[0], a[1], a[2], {.mask = a[3], .out = out});
      }};
  const std::int64_t side = by_device(140, 9);
  const Array start = opx::cos(opx::arange(side * side, {.dtype = DType::f32})).reshape({side, side});
  for (const auto& call : calls) {
    for (std::size_t place = 0; place < 4; ++place) {
      for (const bool turned : {false, true}) {
        const Array out = start.copy();
        std::vector<Array> arrays(4, start);
        arrays[place] = turned ? out.transpose() : out;
        const Array wanted = call(arrays, Array());
        EXPECT_LT(opx::norm_max(call(arrays, out) - wanted).item<double>(), 1e-4);
      }
    }
  }
}

TEST_P(Layers, RefuseWhatDoesNotFit) {
  using opx::ConfigError;
  using opx::DTypeError;
  using opx::ShapeError;
  const Array x = opx::ones({2, 3});
  const Array wide = x.astype(DType::f64);
  const Array half = x.astype(DType::f16);
  EXPECT_REFUSED(ShapeError, layer_norm(x[0][0]), "rank 0");
  EXPECT_REFUSED(ShapeError, layer_norm(x, {.bias = x}), "bias is [2, 3]", "[3]");
  EXPECT_REFUSED(DTypeError, rms_norm(x, {.gain = wide[0]}), "gain is f64");
  EXPECT_REFUSED(ConfigError, rms_norm(x, {.epsilon = -1}), "epsilon is -1");
  EXPECT_REFUSED(ShapeError, linear(x, x.transpose()), "[in, out]");
  EXPECT_REFUSED(ShapeError, linear(x, x[0]), "rank 1");
  EXPECT_REFUSED(ShapeError, linear(x, x, {.bias = x[0]}), "row of weight");
  EXPECT_REFUSED(DTypeError, linear(half, x), "x is f16 and weight is f32");
  EXPECT_REFUSED(DTypeError, linear(x, x, {.bias = half.transpose()[0]}), "bias is f16");
  EXPECT_REFUSED(ConfigError, opx::execute("linear", {x, x}, {{"activation", "elu"}}), "elu", "gelu_tanh");
  EXPECT_REFUSED(ShapeError, linear(x[0].broadcast_to({std::int64_t{1} << 40U, 3}), x), "32 bits");
  EXPECT_REFUSED(ShapeError, attention(x[0], x, x), "ranks 1, 2 and 2");
  EXPECT_REFUSED(ShapeError, attention(x, x.transpose(), x), "untransposed");
  EXPECT_REFUSED(ShapeError, attention(x, x, x.transpose()), "each key");
  EXPECT_REFUSED(ShapeError, attention(opx::ones({2, 2, 3}), x, opx::ones({3, 2, 3})), "don't broadcast");
  EXPECT_REFUSED(ShapeError, attention(opx::ones({8, 5, 3}), opx::ones({2, 5, 3}), opx::ones({2, 5, 3})),
                 "q.reshape({2, 4, 5, 3}), k.expand_dims(-3)");
  EXPECT_REFUSED(ShapeError, attention(x, x, x, {.mask = x}), "mask is [2, 3]", "[2, 2]");
  EXPECT_REFUSED(DTypeError, attention(x, x, x, {.mask = x.astype(DType::i64)}), "bool or f32");
  EXPECT_REFUSED(ConfigError, attention(x, x, x, {.scale = 1e300}), "finite in f32");

  Array stale;
  {
    const opx::Workspace workspace;
    const opx::WorkspaceScope scope(workspace);
    stale = opx::ones({3});
  }
  EXPECT_REFUSED(opx::ScopeError, layer_norm(x, {.gain = stale}), "gain");
  expect_close(rms_norm(x, {.gain = opx::compress(x[0] * 2, "gzip"), .epsilon = 0}), {2, 2, 2, 2, 2, 2});
  if (on_gpu()) {
    EXPECT_REFUSED(opx::DeviceError, layer_norm(x, {.gain = x[0].to(cpu)}), "cpu");
  }
}

}  // namespace
}  // namespace opx_test::layers
