// By default, OPX_PANIC_ON lets the Infs of a mask pass, and no others.

#include <cmath>

#include "executioner/common.hpp"

namespace opx_test {
namespace {

using Masks = Panicking;
OPX_RUN_ON_EACH_DEVICE(Masks);

/// Returns a matrix that is true on and below the diagonal.
Array causal(std::int64_t n) { return opx::arange(n).reshape({n, 1}) >= opx::arange(n); }

std::string panicking_op(const std::function<Array()>& compute) {
  return std::string(panic_of([&] { return values_of(compute()); }).op());
}

/// Returns (mask + 1) * 2, since a mask must survive any number of ops that pass it on.
Values handed_on(const Array& mask) { return values_of((mask + 1) * 2); }

TEST_P(Masks, PassThroughAttentionInEachFloatDtype) {
  const double third = 1.0 / 3;
  const auto uniform =
      testing::Pointwise(testing::DoubleNear(2e-3), Values{1, 0, 0, .5, .5, 0, third, third, third});
  for (const DType dtype : {DType::f32, DType::f16, DType::f64}) {
    const Array scores = opx::array(Values(9, 0.25), {3, 3}).astype(dtype);
    EXPECT_THAT(values_of(opx::softmax(opx::where(causal(3), scores, -inf), {.axes = {1}})), uniform);
    const Array mask = opx::where(causal(3), 0, -inf).astype(dtype);
    const Array masked = (scores + mask) * 0.3;
    EXPECT_THAT(values_of(opx::softmax(masked, {.axes = {1}})), uniform);
    const Array weights = opx::exp(masked - opx::max(masked, {.axes = {1}, .keep_dims = true}));
    EXPECT_THAT(values_of(weights / opx::sum(weights, {.axes = {1}, .keep_dims = true})), uniform);
    EXPECT_THAT(values_of(opx::exp(opx::log_softmax(masked, {.axes = {1}}))), uniform);
  }
}

TEST_P(Masks, PassHoweverTheyAreBuiltAndWhetherOrNotTheChecksWereOn) {
  const std::vector<std::function<Array()>> builders{
      [] { return opx::where(opx::arange(2) < 1, 0, -inf); },
      [] { return opx::where(opx::arange(2) < 1, opx::zeros({2}), -inf); },
      [] { return opx::where(opx::arange(2) < 1, 0, -inf) + opx::zeros({2}); },
      [] { return opx::where(opx::arange(2) < 1, 0, opx::ones({2}) * -inf); },
      [] { return opx::replace_where(opx::zeros({2}) - opx::arange(2), opx::cond::less(0), -inf); },
      [] { return -opx::where(opx::arange(2) < 1, 0, inf); },
      [] {
        return opx::concatenate({opx::zeros({1}), opx::full({1}, -inf)});
      },
      [] {
        return opx::concatenate({opx::zeros({0}), opx::zeros({0}), opx::zeros({1}), opx::full({1}, -inf)});
      },
      [] {
        return opx::take(opx::where(opx::arange(2) < 1, -inf, 0), opx::array<int>({1, 0}));
      },
      [] {
        return opx::where(opx::arange(2) < 1, 0, -inf)
            .to(opx::Device::cpu())
            .copy()
            .to(opx::default_device());
      },
      [] {
        const Array mask = opx::zeros({2});
        mask.slice(0, {1}).assign(-inf);
        return mask;
      },
      [] {
        const Array mask = opx::full({2}, -inf);
        mask.slice(0, {0, 1}).assign(0);
        return mask;
      },
      [] {
        static_cast<void>(opx::full({2}, inf));  // Its memory may be the next array's.
        const Array mask = opx::empty({2});
        mask.slice(0, {1}).assign(-inf);
        mask.slice(0, {0, 1}).assign(0);
        return mask;
      }};
  for (const Mode while_building : {Mode::any_panic, Mode::disabled}) {
    for (std::size_t i = 0; i < builders.size(); ++i) {
      opx::set_mode(while_building);
      const Array mask = builders[i]();
      opx::set_mode(Mode::any_panic);
      EXPECT_NO_THROW(EXPECT_EQ(handed_on(mask), (Values{2, -inf}))) << i << ' ' << to_string(while_building);
    }
  }
}

TEST_P(Masks, PassInDataThatHasNoInfOfItsOwn) {
  const Array logits = opx::array<float>({1, 2, 3});
  logits.slice(0, {2}).assign(-inf);
  EXPECT_EQ(handed_on(logits), (Values{4, 6, -inf}));
  EXPECT_EQ(handed_on(opx::concatenate({opx::array<float>({1}), logits})), (Values{4, 4, 6, -inf}));
  const Array scores = opx::array<float>({1, 2, 3});
  scores.slice(0, {1}) += logits.slice(0, {1});
  EXPECT_EQ(handed_on(scores), (Values{4, 10, -inf}));
  EXPECT_EQ(handed_on(opx::replace_where(opx::array<float>({1, 5}), opx::cond::greater(2), -inf)),
            (Values{4, -inf}));
  EXPECT_EQ(handed_on(opx::cumsum(logits)), (Values{4, 8, -inf}));
  EXPECT_EQ(handed_on(opx::min(logits)), Values{-inf});
  const Array sum = opx::where(causal(2), 0, -inf);
  opx::linalg::gemm(opx::ones({2, 2}), opx::ones({2, 2}), {.beta = 1, .out = sum});
  EXPECT_EQ(handed_on(sum), (Values{6, -inf, 6, 6}));
  const auto fused = opx::fuse([](const Array& x) { return opx::where(x < 2, x * 3, -inf); });
  EXPECT_EQ(handed_on(fused(opx::array<float>({1, 2}))), (Values{8, -inf}));
}

TEST_P(Masks, AWhollyMaskedRowPanics) {
  const Array masked = opx::where(opx::arange(2).reshape({2, 1}) < 1, opx::ones({2, 100}), -inf);
  const opx::Panic panic = panic_of([&] { return values_of(opx::softmax(masked, {.axes = {1}})); });
  EXPECT_EQ(panic.nan_count(), 100);
  EXPECT_EQ(panic.index(), (opx::Dims{1, 0}));
}

TEST_P(Masks, AnOverflowBesideAMaskPanicsAndCountsAlone) {
  const Array scores = opx::ones({3000});
  scores.slice(0, {2900, 2901}).assign(-1e30);
  const Array masked = opx::where(opx::arange(3000) >= 2000, scores, -inf);
  const opx::Panic panic = panic_of([&] { return values_of(masked * 1e20); });
  EXPECT_EQ(panic.inf_count(), 1);
  EXPECT_EQ(panic.index(), opx::Dims{2900});
  EXPECT_THAT(panic.cause(), mentions({"overflow"}));
  const Array rows = opx::where(causal(2), opx::full({2, 2}, -3e38), -inf);
  EXPECT_EQ(panic_of([&] { return values_of(opx::sum(rows, {.axes = {1}})); }).index(), opx::Dims{1});
}

TEST_P(Masks, AnInfInDataPanicsBesideAMask) {
  const auto data = [] { return opx::array<double>({-inf, 1, 1}).astype(DType::f32); };
  const Array keep = opx::arange(3) < 2;
  const Array mask = opx::where(keep, 0, -inf);
  const opx::Panic panic = panic_of([&] { return values_of(data() + mask); });
  EXPECT_EQ(panic.inf_count(), 1);
  EXPECT_THAT(panic.source(), mentions({"came in by array"}));
  EXPECT_EQ(panicking_op([&] { return opx::where(keep, data(), -inf); }), "where");
  EXPECT_EQ(panicking_op([&] { return opx::where(~keep, -inf, data()); }), "where");
  EXPECT_EQ(panicking_op([&] { return opx::concatenate({mask, data()}) + 1; }), "add");
  EXPECT_EQ(panicking_op([&] { return opx::concatenate({mask, mask, mask, data()}) + 1; }), "add");

  const auto after = [&](const Array& target, const std::function<void(const Array&)>& write) {
    write(target);
    return panicking_op([&] { return target + 1; });
  };
  EXPECT_EQ(after(data(), [](const Array& x) { x.slice(0, {2}).assign(-inf); }), "add");
  EXPECT_EQ(after(mask.copy(),
                  [&](const Array& x) {
                    x.slice(0, {0, 1}).assign(data().slice(0, {0, 1}));
                  }),
            "add");
  EXPECT_EQ(after(mask.copy(), [&](const Array& x) { opx::linalg::swap(x, data()); }), "add");
  EXPECT_EQ(after(mask.astype(DType::f16), [](const Array& x) { x.slice(0, {0, 1}).assign(-1e9); }), "add");
  EXPECT_EQ(after(mask.copy(),
                  [](const Array& x) {
                    const opx::ModeScope unchecked(Mode::disabled);
                    opx::log(opx::zeros({3}), {.out = x});
                  }),
            "add");
  // The pointer is older than the mask, and still writes.
  EXPECT_EQ(after(opx::zeros({3}),
                  [&](const Array& x) {
                    auto* const values = x.data<float>();
                    x.assign(mask);
                    values[0] = -HUGE_VALF;
                  }),
            "add");
}

TEST_P(Masks, AnOverflowWhileTheChecksWereOffIsNoMask) {
  opx::set_mode(Mode::disabled);
  const Array masked = opx::where(opx::arange(2) < 1, 1e30, -inf);
  const std::vector overflows{opx::exp(masked), masked * masked, masked * -1e30};
  opx::set_mode(Mode::any_panic);
  for (const Array& x : overflows) EXPECT_EQ(panicking_op([&] { return x + 1; }), "add");
}

TEST_P(Masks, ADumpReplaysOnlyTheOverflowBesideAMask) {
  const std::filesystem::path root = new_folder();
  opx::set_panic({.dump = root});
  const Array masked = opx::where(opx::arange(3) < 2, -inf, opx::full({3}, 1e30));
  EXPECT_EQ(panicking_op([&] { return masked * 1e20; }), "multiply");
  ASSERT_FALSE(std::filesystem::is_empty(root));
  const opx::Replay again = opx::replay(std::filesystem::directory_iterator(root)->path());
  EXPECT_EQ(again.panic ? again.panic->inf_count() : 0, 1);
  std::filesystem::remove_all(root);
}

TEST_P(Masks, PassThroughACustomOp) {
  const auto twice = [](const opx::HostCall& call) {
    for (std::int64_t i = 0; i < call.result().size(); ++i)
      call.result().data<float>()[i] = 2 * call.operand(0).data<const float>()[i];
  };
  const opx::ScopedOp op({.name = "test.twice", .kernel = twice});
  const Array mask = opx::where(opx::arange(2) < 1, 1, -inf);
  EXPECT_EQ(handed_on(opx::execute("test.twice", {mask}).at(0)), (Values{6, -inf}));
}

TEST_P(Masks, PanicUnderAny) {
  opx::set_panic({.on = opx::PanicOn::any});
  EXPECT_EQ(panicking_op([] { return opx::where(causal(2), opx::ones({2, 2}), -inf); }), "where");
  EXPECT_EQ(panicking_op([] { return opx::full({2}, -inf) + 1; }), "add");
}

}  // namespace
}  // namespace opx_test
