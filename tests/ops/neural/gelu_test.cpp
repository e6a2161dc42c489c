#include <cmath>
#include <numbers>

#include "support/checks.hpp"

namespace opx_test::gelu_forms {
namespace {

namespace fs = std::filesystem;
using opx::Array;
using opx::Gelu;

OPX_SUITE_ON_EACH_DEVICE(GeluForms);

double defined_gelu(Gelu approximation, double x) {
  if (approximation == Gelu::sigmoid) return x / (1 + std::exp(-1.702 * x));
  if (approximation == Gelu::none) return x / 2 * std::erfc(-x / std::numbers::sqrt2);
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

/// Checks the results for -2 and 1, where the three formulas differ by 1e-4 or more.
void expect_formula(Gelu approximation, const Array& result) {
  EXPECT_NEAR(result.at<double>({0}), defined_gelu(approximation, -2), 1e-6);
  EXPECT_NEAR(result.at<double>({1}), defined_gelu(approximation, 1), 1e-6);
}

/// A replay gives results only if it doesn't panic, so this first takes the Inf out of the dump's operand.
Array replayed_without_inf(const fs::path& dump) {
  opx::save(dump / "x.npy", opx::array<float>({-2, 1, 0}));
  return opx::replay(dump).results.at(0);
}

TEST_P(GeluForms, IsExactUnlessAnApproximationIsAskedFor) {
  const Array x = opx::array<float>({-2, 1});
  EXPECT_NEAR(opx::gelu(x).at<double>({0}), -0.04550026, 3e-8);  // PyTorch gives this value.
  expect_formula(Gelu::none, opx::execute("gelu", {x}).at(0));
  for (const auto& form : {std::pair{Gelu::none, "none"}, {Gelu::tanh, "tanh"}, {Gelu::sigmoid, "sigmoid"}}) {
    const Gelu approximation = form.first;
    expect_formula(approximation, opx::gelu(x, {.approximate = approximation}));
    expect_formula(approximation, opx::execute("gelu", {x}, {{"approximate", approximation}}).at(0));
    expect_formula(approximation, opx::execute("gelu", {x}, {{"approximate", form.second}}).at(0));
    const auto fused =
        opx::fuse([=](const Array& v) { return opx::gelu(v + 0, {.approximate = approximation}); });
    expect_formula(approximation, fused(x));
  }
  EXPECT_REFUSED(opx::ConfigError, opx::execute("gelu", {x}, {{"approximate", "erf"}}), "erf",
                 "none, tanh, sigmoid");
}

TEST_P(GeluForms, KeepsItsDigitsInTheNegativeTail) {
  // The expected values come from mpmath, at 40 digits. At both inputs, erfc's own result is subnormal.
  EXPECT_NEAR(opx::gelu(opx::array<float>({-13.125})).item<double>() / -1.553886853118144e-38, 1, 6e-7);
  EXPECT_NEAR(opx::gelu(opx::array<double>({-37.59375})).item<double>() / -5.111762497287588e-308, 1, 2e-15);
}

TEST_P(GeluForms, ADumpReplaysTheFormulaThatRan) {
  for (const Gelu approximation : {Gelu::none, Gelu::tanh, Gelu::sigmoid}) {
    const fs::path root = new_folder();
    opx::set_panic({.dump = root});
    {
      const opx::ModeScope scope(opx::Mode::any_panic);
      const Array x = opx::array<float>({-2, 1, HUGE_VALF});
      EXPECT_THROW(opx::gelu(x, {.approximate = approximation}), opx::Panic);
    }
    ASSERT_FALSE(fs::is_empty(root));
    expect_formula(approximation, replayed_without_inf(fs::directory_iterator(root)->path()));
    fs::remove_all(root);
  }
}

TEST_P(GeluForms, ADumpFromVersion01ReplaysTheSigmoidFormula) {
  const fs::path stored = OPX_SOURCE_DIR "/tests/formats/dump-v1-gelu";
  EXPECT_TRUE(opx::replay(stored).panic);
  const fs::path copy = new_folder();
  fs::copy(stored / "dump.json", copy);
  expect_formula(Gelu::sigmoid, replayed_without_inf(copy));
  fs::remove_all(copy);
}

}  // namespace
}  // namespace opx_test::gelu_forms
