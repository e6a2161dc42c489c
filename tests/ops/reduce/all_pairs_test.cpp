// With enough TADs, the CPU computes all pairs in tiles, as it would a matrix product.

#include <cmath>

#include "ops/reduce/formulas.hpp"
#include "opx/opx.hpp"
#include "support/errors.hpp"
#include "support/targets.hpp"

namespace opx::test::all_pairs {
namespace {

OPX_SUITE_ON_EACH_CPU_TARGET(AllPairs);

Array points(const Dims& shape, DType dtype = DType::f32) {
  return normal(shape, {.generator = Generator(shape[0]), .dtype = dtype});
}

TEST_P(AllPairs, AgreeWithTheirFormulasInAnyLayoutAndDType) {
  for_all("all pairs", 50, [](Random& random) {
    const reduction::Formula& formula =
        reduction::formula_of(random.pick({"dot", "euclidean_distance", "manhattan_distance",
                                           "hamming_distance", "cosine_similarity", "cosine_distance"}));
    Trial trial(formula.op, random.pick({DType::f32, DType::f32, DType::f64, DType::f16, DType::i16}),
                random);
    const std::int64_t depth = trial.pick({2, 7, 67});
    Shape counts{trial.pick({16, 19, 35}), trial.pick({2, 7, 17})};
    trial.shuffle(counts);
    reduction::check_on(trial, formula,
                        {reduction::draw(trial, formula, {counts[0], depth}),
                         reduction::draw(trial, formula, {counts[1], depth})},
                        {.all_pairs = true, .with_out = trial.coin()});
  });
}

TEST_P(AllPairs, AreExactForEqualAndNearPoints) {
  const Array x = points({37, 70}) + 1000;
  for (const auto distance : {euclidean_distance, cosine_distance})
    EXPECT_EQ(distance(x, x, {.all_pairs = true}, {}).diagonal().to_vector<float>(), std::vector<float>(37));
  const Array y = x.copy();
  y.select(1, 69) += 0x1p-14;  // This is one ULP.
  EXPECT_EQ(euclidean_distance(x, y, {.all_pairs = true}).diagonal().to_vector<float>(),
            std::vector<float>(37, 0x1p-14));
}

TEST_P(AllPairs, HaveTheSameBitsInAnyBlockAndOnAnyThreadCount) {
  const Array x = points({70, 40});
  const Array y = points({1100, 40});
  for (const auto distance : {euclidean_distance, cosine_distance}) {
    EXPECT_TRUE(bits_ignore_threads([&] { return distance(x, y, {.all_pairs = true}, {}); }));
    const Array corner =
        distance(x.slice(0, {.start = 50}), y.slice(0, {.start = 1080}), {.all_pairs = true}, {});
    EXPECT_EQ(corner.to_vector<float>(), distance(x, y, {.all_pairs = true}, {})
                                             .slice(0, {.start = 50})
                                             .slice(1, {.start = 1080})
                                             .to_vector<float>());
  }
}

TEST_P(AllPairs, NeitherOverflowNorVanishOnTheWay) {
  const ModeScope scope(Mode::any_panic);
  for (const float scale : {0x1p-100F, 0x1p100F}) {
    const Array x = ones({20, 2}, {.dtype = DType::f32});
    const Array y = x.copy();
    x[19].assign(array<float>({3 * scale, 4 * scale}));
    y[7].assign(0);
    for (const Array& gaps : {euclidean_distance(x, y, {.all_pairs = true}),
                              euclidean_distance(y, x, {.all_pairs = true}).transpose()})
      EXPECT_EQ(gaps.at<float>({19, 7}), 5 * scale);
    EXPECT_NEAR(cosine_similarity(x, y, {.all_pairs = true}).at<double>({19, 0}), 1.4 / std::sqrt(2), 1e-6);
  }
}

TEST_P(AllPairs, PanicAtANanOrAtAnInfFromNarrowing) {
  const Array x = ones({20, 3}, {.dtype = DType::f32});
  const Array y = x.copy();
  y[18].assign(NAN);
  const Array halves = x.astype(DType::f16);
  halves[19].assign(300);
  const ModeScope scope(Mode::any_panic);
  const Panic nans = opx_test::panic_of([&] { manhattan_distance(x, y, {.all_pairs = true}); });
  EXPECT_EQ(nans.nan_count(), 20);
  EXPECT_EQ(nans.index(), (Dims{0, 18}));
  EXPECT_EQ(opx_test::panic_of([&] { dot(halves, halves, {.all_pairs = true}); }).inf_count(), 1);
}

}  // namespace
}  // namespace opx::test::all_pairs
