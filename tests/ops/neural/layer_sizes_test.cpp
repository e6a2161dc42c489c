// These tests cover what the sweep's small operands can't: several tiles, panels, blocks and threads.

#include <array>
#include <cmath>
#include <vector>

#include "ops/neural/references.hpp"
#include "support/profile.hpp"
#include "support/targets.hpp"

namespace opx::test::layers {
namespace {

OPX_SUITE_ON((std::vector{cpu_targets().front(), cuda_target}), LayerSizes, OnEachTarget);

TEST_P(LayerSizes, NormsAreRightInAnyLayout) {
  set_threads(3);
  for_all("norms", by_device(40, 12), [](Random& random) {
    Trial trial(random.pick({"layer_norm", "rms_norm"}), random.pick(float_dtypes), random);
    check_norm(trial, trial.pick<Shape>({{2, 4500}, {150, 2, 3}, {2, 3, 2, 2, 33}, {9, 700}}), trial.coin());
  });
}

TEST_P(LayerSizes, LinearIsRightInAnyLayout) {
  set_threads(3);
  for_all("linear", by_device(40, 12), [](Random& random) {
    Trial trial("linear", random.coin() ? DType::f32 : random.pick(float_dtypes), random);
    LinearCase one = trial.pick<LinearCase>(
        {{{2, 3}, 4200}, {{3, 150}, 70}, {{50, 2, 3}, 90}, {{26, 40}, 33}, {{16, 130}, 70}, {{4, 150}, 300}});
    one.weight = trial.dtype == DType::f32 ? trial.pick({DType::bf16, DType::f16, DType::f32}) : trial.dtype;
    one.transposed = trial.coin();
    if (trial.coin()) one.bias = trial.coin() ? *one.weight : trial.dtype;
    one.activation = trial.pick({Activation::none, Activation::gelu});
    one.has_out = trial.coin();
    check_linear(trial, one);
  });
}

TEST_P(LayerSizes, AttentionIsRightInAnyLayout) {
  set_threads(1);  // The CPU's blocks then have few items.
  for_all("attention", by_device(30, 8), [](Random& random) {
    Trial trial("attention", random.pick(float_dtypes), random);
    AttentionCase one = trial.pick<AttentionCase>({{{2, 3, 1, 8}, {2, 3, 70, 8}, {2, 3, 70, 8}},
                                                   {{2, 3, 2, 5, 2}, {3, 1, 17, 2}, {2, 1, 1, 17, 3}},
                                                   {{270, 2}, {40, 2}, {40, 2}},
                                                   {{260, 2}, {275, 2}, {275, 1}}});
    const std::int64_t keys = one.k.end()[-2];
    if (trial.coin()) one.mask = trial.pick<Shape>({{keys}, {one.q.end()[-2], keys}, {one.q.end()[-2], 1}});
    one.mask_is_bool = trial.coin();
    one.causal = trial.coin();
    one.has_out = trial.coin();
    check_attention(trial, one);
  });
  if (on_gpu()) return;
  Trial trial("attention", DType::f32);
  check_attention(trial, {.q = {5, 128, 1}, .k = {5, 400, 1}, .v = {400, 1}, .causal = true});
}

/// Returns small whole numbers, whose products add up exactly.
Array whole_numbers(const Dims& shape, DType dtype) {
  std::vector<float> values(shape[0] * shape[1]);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i * i % 1009 % 7) - 3;
  return array(values, shape).astype(dtype);
}

TEST_P(LayerSizes, AWeightOfSeveralPanelsIsRight) {
  const std::int64_t side = by_device(601, 1030);
  const Array x = whole_numbers({25, side}, DType::f32);
  const Array weight = whole_numbers({side, side}, DType::f32);
  const Array half = weight.astype(DType::bf16);
  EXPECT_EQ(bytes_of(linear(x, half)), bytes_of(linalg::gemm(x, weight.transpose())));
  EXPECT_EQ(bytes_of(linear(x, half.transpose())), bytes_of(linalg::gemm(x, weight)));
  // A NaN leaves the product to BLAS, which needs widened panels.
  const Array holed = x.copy();
  holed[24].assign(full({side}, std::nan(""), {.dtype = DType::f32}));
  const auto clean_rows = [](const Array& result) { return bytes_of(result.slice(0, {.stop = 24})); };
  EXPECT_EQ(clean_rows(linear(holed, half)), clean_rows(linear(x, half)));
  EXPECT_EQ(clean_rows(linear(holed, half.transpose())), clean_rows(linear(x, half.transpose())));
}

/// Returns the bytes of all the arrays that the call makes.
template <class Call>
std::int64_t bytes_taken_by(const Call& call) {
  const Workspace workspace;
  const WorkspaceScope scope(workspace);
  call();
  return workspace.use().used + workspace.use().spilled;
}

TEST_P(LayerSizes, AttentionTakesMemoryInProportionToTheTokens) {
  const DType dtype = on_gpu() ? DType::f32 : DType::f64;
  const auto bytes_for = [dtype](std::int64_t tokens) {
    // In f32, the CPU would hold its scores outside the workspace.
    const Array zero = zeros({tokens, 1}, {.dtype = dtype});
    const Array v = arange(tokens, {.dtype = dtype}).reshape({tokens, 1});
    const Array out = empty({tokens, 1}, {.dtype = dtype});
    const std::int64_t bytes =
        bytes_taken_by([&] { attention(zero, zero, v, {.causal = true, .out = out}); });
    EXPECT_NEAR(max(abs(out - v / 2)).item<double>(), 0, 0.25);  // Each query gives the mean of what it sees.
    return bytes;
  };
  const std::int64_t of_4096 = bytes_for(4096);
  EXPECT_GT(of_4096, 0);
  EXPECT_LE(of_4096, 8 * bytes_for(512));
  EXPECT_LT(of_4096, 4096 * 4096 * 4 / 10);
}

TEST_P(LayerSizes, AFewRowsWidenNoPartOfAWeightInMemory) {
  const Array weight = whole_numbers({300, 300}, DType::bf16);
  const auto pooled_blocks = [](const auto& call) {
    profiler::reset();
    call();
    const opx_test::Json pool =
        opx_test::rows_like(opx_test::profile().at("caches"), {{"name", "host_pool"}});
    return opx_test::total(pool, "hits") + opx_test::total(pool, "misses");
  };
  for (const Array& stored : {weight, weight.transpose()}) {
    for (const std::int64_t rows : {2, 24}) {
      const Array x = whole_numbers({rows, 300}, DType::f32);
      const Array out = empty({rows, 300}, {.dtype = DType::f32});
      const auto call = [&] { linear(x, stored, {.out = out}); };
      // A panel shows as a temporary on a GPU. On the CPU, BLAS's shows as a block of the pool.
      if (on_gpu()) {
        EXPECT_EQ(bytes_taken_by(call) == 0, rows == 2);
      } else if (GetParam() != HWY_EMU128 && GetParam() != HWY_SCALAR) {
        call();  // The thread keeps the scratch memory that the first call takes.
        EXPECT_EQ(pooled_blocks(call), 0);
      }
    }
  }
}

OPX_SUITE_ON(std::vector{cpu_targets().front()}, LayersOnThreads, OnEachTarget);

TEST_P(LayersOnThreads, OwnKernelsIgnoreTheThreadCount) {
  const Array x = normal({700, 701}, {.dtype = DType::f32});
  const Array weight = x.astype(DType::bf16);
  EXPECT_TRUE(bits_ignore_threads([&] { return layer_norm(x); }));
  EXPECT_TRUE(bits_ignore_threads([&] { return rms_norm(weight.transpose()); }));
  EXPECT_TRUE(bits_ignore_threads([&] { return linear(x.slice(0, {.stop = 3}), weight); }));
  EXPECT_TRUE(bits_ignore_threads([&] { return linear(x.transpose()[0], weight.transpose()); }));
}

// A sanitizer's build has no internal tests, so these shapes take each of the CPU's ways to cut up a product.
TEST_P(LayersOnThreads, LinearIsExactHoweverItIsCut) {
  const std::vector<std::array<std::int64_t, 3>> shapes{
      {1, 521, 531}, {5, 17, 8201}, {31, 125, 133}, {97, 157, 389}, {1031, 29, 17}};
  for (const auto& [rows, outputs, inputs] : shapes) {
    const Array x = whole_numbers({rows, inputs}, DType::f32);
    const Array weight = whole_numbers({outputs, inputs}, DType::f32);
    const Array bias = arange(outputs, {.dtype = DType::f32});
    const Array wanted =
        linalg::gemm(x.astype(DType::f64), weight.astype(DType::f64).transpose()) + bias.astype(DType::f64);
    const Array turned = empty({inputs, outputs}, {.dtype = DType::f32}).transpose();
    turned.assign(weight);
    for (const Array& stored : {weight, turned, weight.astype(DType::bf16)}) {
      for (const int count : {1, 3}) {
        set_threads(count);
        const Array got = linear(x, stored, {.bias = bias}).astype(DType::f64);
        EXPECT_EQ(max(abs(got - wanted)).item<double>(), 0) << rows << " rows on " << count << " threads";
      }
    }
  }
}

OPX_SUITE_ON(std::vector{cpu_targets().front()}, LongLayers, OnEachTarget);

TEST_P(LongLayers, ALongRowOfAWeightAddsUpAccurately) {
  constexpr std::int64_t inputs = (1 << 18) + 5;
  const Array sums =
      linear(full({inputs}, 0.1, {.dtype = DType::f32}), ones({3, inputs}, {.dtype = DType::bf16}));
  EXPECT_NEAR(sums[2].item<double>() / inputs, 0.1, 3e-6);
}

TEST_P(LongLayers, AMeanOfTheGreatestF16IsFinite) {
  if (GetParam() == HWY_EMU128 || GetParam() == HWY_SCALAR) GTEST_SKIP() << "This target leaves it to BLAS.";
  constexpr std::int64_t keys = 200000;
  const Array k = zeros({keys, 1}, {.dtype = DType::f16});
  const Array v = full({keys, 2}, 65504, {.dtype = DType::f16});
  EXPECT_NEAR(attention(k.slice(0, {.stop = 1}), k, v)[0][0].item<double>(), 65504, 256);
}

}  // namespace
}  // namespace opx::test::layers
