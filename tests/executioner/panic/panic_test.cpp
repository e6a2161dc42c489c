// These tests cover a panic's message, the settings that suppress it, and panics in BLAS and LAPACK.

#include <cfenv>
#include <cmath>
#include <thread>

#include "executioner/common.hpp"

namespace opx_test {
namespace {

using testing::StartsWith;

constexpr const char* made = "made by this op";
constexpr const char* inherited = "inherited";
constexpr double huge = 1e200;  // Its square overflows.

Array matrix(const Values& values) { return opx::array<double>(values, {2, values.size() / 2}); }

/// The five lines that every message starts with. Advice may follow them.
std::vector<std::string> opening_of(const opx::Panic& panic) {
  std::vector<std::string> lines = lines_of(panic.what());
  lines.resize(5);
  return lines;
}

void expect_finding(const opx::Panic& panic, std::int64_t nans, std::int64_t infs, const Dims& index,
                    const std::string& origin, opx::Site site = opx::Site::here()) {
  const testing::ScopedTrace trace(site.file, site.line, panic.what());
  EXPECT_EQ(panic.nan_count(), nans);
  EXPECT_EQ(panic.inf_count(), infs);
  EXPECT_EQ(panic.index(), index);
  EXPECT_THAT(line_of(panic, "origin"),
              AllOf(HasSubstr(origin), Not(HasSubstr(origin == made ? inherited : made))));
}

/// Checks a panic of trsm or potrf. cuBLAS and cuSOLVER work in blocks, and so may spread a value further
/// than substitution does, or turn an Inf into a NaN.
void expect_solved_finding(const opx::Panic& panic, std::int64_t nans, std::int64_t infs, const Dims& index,
                           const std::string& origin, opx::Site site = opx::Site::here()) {
  if (!on_gpu() || gpu_is_fake() || (panic.nan_count() == nans && panic.inf_count() == infs)) {
    return expect_finding(panic, nans, infs, index, origin, site);
  }
  const testing::ScopedTrace trace(site.file, site.line, panic.what());
  EXPECT_GE(panic.nan_count(), nans);
  EXPECT_GE(panic.nan_count() + panic.inf_count(), nans + infs);
}

OPX_RUN_ON_EACH_DEVICE(Panicking);

using PanicMessage = Panicking;
OPX_RUN_ON_EACH_DEVICE(PanicMessage);

TEST_P(PanicMessage, OpensWithNd4jsLineAndThenExplains) {
  const Array x = opx::ones({178, 13}, {.dtype = DType::f64});
  const Array y = opx::ones({13}, {.dtype = DType::f64});
  x.tad(4, {0}).assign(0);
  y.slice(0, {4, 5}).assign(0);
  const opx::Panic panic = panic_of([&] { opx::divide(x, y, {}, {"app.cpp", 5, "main"}); });
  EXPECT_THAT(opening_of(panic),
              ElementsAre("P.A.N.I.C.! Op.Z() contains 178 NaN value(s)",
                          "  op      divide(f64[178, 13], f64[13]) on " + opx::to_string(GetParam()),
                          "  at      app.cpp:5 in main", "  first   z[0, 4] = nan, from x = 0 and y = 0",
                          StartsWith("  origin  made by this op")));
  EXPECT_EQ(panic.op(), "divide");
  expect_finding(panic, 178, 0, {0, 4}, made);
}

TEST_P(PanicMessage, CountsInfsOnlyWhereThereIsNoNan) {
  const Array x = opx::array<float>({1, -1, 0});
  const opx::Panic infs = panic_of([&] { x.slice(0, {.stop = 2}) / 0; });
  EXPECT_THAT(infs.what(), StartsWith("P.A.N.I.C.! Op.Z() contains 2 Inf value(s)\n"));
  const opx::Panic both = panic_of([&] { x / 0; });
  EXPECT_THAT(both.what(), StartsWith("P.A.N.I.C.! Op.Z() contains 1 NaN value(s)\n"));
  EXPECT_EQ(both.nan_count(), 1);
  EXPECT_EQ(both.inf_count(), 2);
}

TEST_P(PanicMessage, GivesTheOperandsOfAnInPlaceOpAsTheyWere) {
  const Array x = opx::array<double>({1, 37.5, 3});
  const opx::Panic panic = panic_of([&] { x /= opx::array<double>({2, 0, 2}); });
  EXPECT_THAT(line_of(panic, "first"), mentions({"z[1] = inf", "x = 37.5", "y = 0"}));
  expect_finding(panic, 0, 1, {1}, made);
  EXPECT_THAT(values_of(x), ElementsAre(0.5, inf, 1.5));
}

TEST_P(PanicMessage, SaysWhenTheValueWasInherited) {
  const Array x = opx::array<double>({1, nan, 3});
  const opx::Panic panic = panic_of([&] { x += 2.25; });
  EXPECT_THAT(line_of(panic, "first"), mentions({"z[1] = nan", "x = nan", "y = 2.25"}));
  expect_finding(panic, 1, 0, {1}, inherited);
}

TEST_P(PanicMessage, NamesTheCallersFileLineAndFunction) {
  const Array x = opx::zeros({2});
  try {
    x / x;
    FAIL();
  } catch (const opx::Panic& panic) {
    EXPECT_EQ(panic.where().line, __LINE__ - 3);
    EXPECT_STREQ(panic.where().file, __FILE__);
    EXPECT_STREQ(panic.where().function, "TestBody");
    EXPECT_TRUE(names_site(line_of(panic, "at"), panic.where())) << panic.what();
  }
}

TEST_P(PanicMessage, OutlivesTheStringsOfItsSite) {
  std::string file = "plugin.cpp";
  const opx::Panic panic = panic_of([&] { opx::log(opx::zeros({1}), {}, {file.c_str(), 3, file.c_str()}); });
  file.assign(file.size(), '?');
  EXPECT_STREQ(panic.where().file, "plugin.cpp");
  EXPECT_STREQ(panic.where().function, "plugin.cpp");
}

using PanicSkip = Panicking;
OPX_RUN_ON_EACH_DEVICE(PanicSkip);

TEST_P(PanicSkip, SparesTheListedOpsOnly) {
  const Array x = opx::array<double>({-1});
  const Array large = matrix({huge, huge});
  opx::set_panic({.skip = {"log", "linalg.syrk"}});
  EXPECT_THAT(opx::panic_options().skip, ElementsAre("log", "linalg.syrk"));
  EXPECT_THAT(values_of(opx::log(x)), same_values({nan}));
  EXPECT_NO_THROW(linalg::syrk(large));
  EXPECT_THROW(opx::sqrt(x), opx::Panic);
  EXPECT_THROW(linalg::gemm(large, large.transpose()), opx::Panic);
  opx::set_panic({});
  EXPECT_THROW(opx::log(x), opx::Panic);
}

TEST_P(PanicSkip, SparesTheListedSitesOnly) {
  const Array x = opx::array<double>({-1});
  opx::set_panic({.skip = {"app.cpp:12"}});
  EXPECT_NO_THROW(opx::log(x, {}, {"app.cpp", 12, "main"}));
  EXPECT_NO_THROW(opx::sqrt(x, {}, {"src/app.cpp", 12, "main"}));
  EXPECT_THROW(opx::log(x, {}, {"app.cpp", 1, "main"}), opx::Panic);
  EXPECT_THROW(opx::log(x, {}, {"app.cpp", 123, "main"}), opx::Panic);
  EXPECT_THROW(opx::log(x, {}, {"webapp.cpp", 12, "main"}), opx::Panic);
}

OPX_SUITE_ON_EACH_DEVICE(Modes);

TEST_P(Modes, AreNotTurnedOnByPanicOptionsOrByProfiling) {
  opx::set_panic({.on = opx::PanicOn::new_values});
  for (const Mode mode : {Mode::disabled, Mode::all, Mode::scope_panic}) {
    opx::set_mode(mode);
    EXPECT_NO_THROW(opx::log(opx::array<float>({-1, 0}))) << opx::to_string(mode);
  }
}

TEST_P(Modes, ComeBackWhenAScopeEnds) {
  const Array x = opx::array<float>({-1});
  opx::set_mode(Mode::all);
  {
    const opx::ModeScope outer(Mode::nan_panic);
    {
      const opx::ModeScope inner(Mode::disabled);
      EXPECT_NO_THROW(opx::log(x));
    }
    EXPECT_THROW(opx::log(x), opx::Panic);
    opx::set_mode(Mode::operations);
    EXPECT_EQ(opx::mode(), Mode::nan_panic);
  }
  EXPECT_EQ(opx::mode(), Mode::operations);
}

TEST_P(Modes, OfAScopeHoldForItsThreadAlone) {
  const Array x = opx::array<float>({-1});
  opx::set_mode(Mode::nan_panic);
  const opx::ModeScope quiet(Mode::disabled);
  std::thread([&] { EXPECT_THROW(opx::log(x), opx::Panic); }).join();
  EXPECT_NO_THROW(opx::log(x));
}

TEST_P(Modes, OfAScopeReachTheWorkersOfALargeOp) {
  const Array x = opx::full({2000000}, -1);
  const opx::ModeScope watching(Mode::nan_panic);
  EXPECT_EQ(panic_of([&] { opx::sqrt(x); }).nan_count(), 2000000);
}

using BlasPanic = Panicking;
OPX_RUN_ON_EACH_DEVICE(BlasPanic);

TEST_P(BlasPanic, BlamesTheOpForAnOverflowAndLetsItFinish) {
  const Array a = matrix({1, 2, huge, 0});
  const Array out = matrix({0, 0, 0, 0});
  const opx::Panic panic = panic_of([&] { linalg::gemm(a, a.transpose(), {.out = out}); });
  EXPECT_EQ(panic.where().line, __LINE__ - 1);
  EXPECT_EQ(panic.op(), "linalg.gemm");
  EXPECT_THAT(opening_of(panic),
              ElementsAre("P.A.N.I.C.! Op.Z() contains 1 Inf value(s)",
                          StartsWith("  op      linalg.gemm(f64[2, 2], f64[2, 2])"), StartsWith("  at      "),
                          StartsWith("  first   z[1, 1] = inf"), StartsWith("  origin  made by this op")));
  EXPECT_THAT(values_of(out), ElementsAre(5, huge, huge, inf));
}

TEST_P(BlasPanic, SaysWhenTheValueWasInherited) {
  const Array clean = matrix({2, 1, 1, 2});
  const Array dirty = matrix({2, 1, nan, 2});
  expect_finding(panic_of([&] { linalg::gemm(dirty, clean); }), 2, 0, {1, 0}, inherited);
  expect_finding(panic_of([&] { linalg::gemm(clean, dirty); }), 2, 0, {0, 0}, inherited);
  expect_finding(panic_of([&] { linalg::syrk(dirty); }), 3, 0, {0, 1}, inherited);
  expect_solved_finding(panic_of([&] { linalg::trsm(dirty, clean); }), 2, 0, {1, 0}, inherited);
  expect_solved_finding(panic_of([&] { linalg::trsm(clean, dirty); }), 1, 0, {1, 0}, inherited);
  expect_solved_finding(panic_of([&] { linalg::potrf(matrix({4, 0, 2, inf})); }), 0, 1, {1, 1}, inherited);
}

TEST_P(BlasPanic, CountsOutAsAnInputOnlyWhereBetaReadsIt) {
  const Array clean = matrix({2, 1, 1, 2});
  const Array large = matrix({1, 0, 0, huge});
  const auto stale = [] { return matrix({0, 0, 0, nan}); };
  expect_finding(panic_of([&] { linalg::gemm(clean, clean, {.beta = 1, .out = stale()}); }), 1, 0, {1, 1},
                 inherited);
  expect_finding(panic_of([&] { linalg::syrk(clean, {.beta = 1, .out = stale()}); }), 1, 0, {1, 1},
                 inherited);
  expect_finding(panic_of([&] { linalg::gemm(large, large, {.out = stale()}); }), 0, 1, {1, 1}, made);
  expect_finding(panic_of([&] { linalg::gemm(large, large, {.beta = 1, .out = clean}); }), 0, 1, {1, 1},
                 made);
}

TEST_P(BlasPanic, ChecksAnInPlaceOpByWhatItsInputsHeldBefore) {
  const Array a = matrix({1, 0, 0, huge});
  expect_finding(panic_of([&] { linalg::gemm(a, a, {.out = a}); }), 0, 1, {1, 1}, made);
  const Array b = opx::array<double>({1, huge});
  expect_solved_finding(panic_of([&] {
                          linalg::trsm(matrix({1, 0, 0, 1 / huge}), b, {.out = b});
                        }),
                        0, 1, {1}, made);
  const Array dirty = opx::array<double>({1, nan});
  expect_solved_finding(panic_of([&] {
                          linalg::trsm(matrix({1, 0, 1, 1}), dirty, {.out = dirty});
                        }),
                        1, 0, {1}, inherited);
  const Array unbounded = matrix({4, 0, 2, inf});
  expect_solved_finding(panic_of([&] { linalg::potrf(unbounded, {.out = unbounded}); }), 0, 1, {1, 1},
                        inherited);
}

TEST_P(BlasPanic, InheritsNothingFromATriangleThatWasNotRead) {
  const Array b = opx::array<double>({1, 2});
  expect_solved_finding(panic_of([&] { linalg::trsm(matrix({1, inf, 1, 0}), b); }), 0, 1, {1}, made);
  const Array large = opx::array<double>({huge, 1});
  expect_solved_finding(panic_of([&] {
                          linalg::trsm(matrix({nan, nan, huge, nan}), large, {.unit_diagonal = true});
                        }),
                        0, 1, {1}, made);
}

TEST_P(BlasPanic, CountsOneTriangleOfAnOutAndTheLeastRowMajorIndex) {
  const Array a = matrix({1, nan});
  for (const opx::Order order : {opx::Order::c, opx::Order::f}) {
    const Array out = opx::zeros({2, 2}, {.dtype = DType::f64, .order = order});
    expect_finding(panic_of([&] { linalg::syrk(a, {.out = out}); }), 2, 0, {1, 0}, inherited);
    expect_finding(panic_of([&] { linalg::syrk(a, {.uplo = opx::Uplo::upper, .out = out}); }), 2, 0, {0, 1},
                   inherited);
    expect_finding(panic_of([&] { linalg::gemm(a, a.transpose(), {.out = out}); }), 3, 0, {0, 1}, inherited);
  }
}

TEST_P(BlasPanic, WatchesOnlyWhatTheModeNames) {
  const Array a = opx::array<float>({1e30F, std::nanf("")}, {2, 1});
  const Array b = opx::array<float>({1e30F}, {1, 1});
  opx::set_mode(Mode::nan_panic);
  expect_finding(panic_of([&] { linalg::gemm(a, b); }), 1, 0, {1, 0}, inherited);
  EXPECT_NO_THROW(linalg::gemm(b, b));
  opx::set_mode(Mode::inf_panic);
  expect_finding(panic_of([&] { linalg::gemm(a, b); }), 0, 1, {0, 0}, made);
}

TEST_P(BlasPanic, OnNewValuesLetsMissingDataAndMasksPass) {
  opx::set_panic({.on = opx::PanicOn::new_values});
  const Array clean = matrix({2, 1, 1, 2});
  const Array missing = matrix({2, 1, nan, 2});
  EXPECT_NO_THROW(linalg::gemm(missing, clean));
  EXPECT_NO_THROW(linalg::gemm(matrix({-inf, 1, 1, 2}), clean));
  EXPECT_NO_THROW(linalg::syrk(missing));
  EXPECT_NO_THROW(linalg::gemm(clean, clean, {.beta = 1, .out = missing}));
  EXPECT_NO_THROW(linalg::trsm(clean, missing, {.out = missing}));
}

TEST_P(BlasPanic, OnNewValuesStopsAtWhatTheOpMade) {
  opx::set_panic({.on = opx::PanicOn::new_values});
  const Array b = opx::array<double>({1, huge});
  expect_solved_finding(panic_of([&] {
                          linalg::trsm(matrix({1, 0, 0, 1 / huge}), b, {.out = b});
                        }),
                        0, 1, {1}, made);
  EXPECT_EQ(panic_of([&] { linalg::gemm(matrix({inf, -inf}).transpose(), matrix({1, 1})); }).nan_count(), 1);
}

TEST_P(BlasPanic, OnNewValuesChecksElementByElement) {
  opx::set_panic({.on = opx::PanicOn::new_values});
  // The missing value in row 0 is no operand of row 1.
  const Array a = matrix({nan, huge});
  expect_finding(panic_of([&] { linalg::gemm(a, opx::array<double>({huge}, {1, 1})); }), 0, 1, {1, 0}, made);
  expect_finding(panic_of([&] { linalg::syrk(a); }), 0, 1, {1, 1}, made);
}

TEST_P(BlasPanic, GoesByValuesAndNotByTheFpusFlags) {
  const Array a = opx::ones({40, 40}, {.dtype = DType::f64});
  std::feraiseexcept(FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO);
  EXPECT_EQ(values_of(linalg::syrk(a)), Values(1600, 40));
  std::feclearexcept(FE_ALL_EXCEPT);
}

TEST_P(Panicking, ANumberThatOverflowsTheDTypeMakesANewInf) {
  opx::set_panic({.on = opx::PanicOn::new_values});
  for (const auto& [dtype, number] : {std::pair(DType::f16, 1e5), {DType::bf16, 1e39}, {DType::f32, 1e39}}) {
    const Array x = opx::ones({3}, {.dtype = dtype});
    expect_finding(panic_of([&x, factor = number] { return x * factor; }), 0, 3, {0}, made);
    expect_finding(panic_of([&x, term = number] { return term - x; }), 0, 3, {0}, made);
    EXPECT_NO_THROW(x * inf);
  }
  const opx::Panic panic = panic_of([] { return opx::ones({3}, {.dtype = DType::f16}) * 100000; });
  EXPECT_THAT(line_of(panic, "first"), HasSubstr("from x = 1 and y = 100000"));
}

TEST_P(Panicking, ANanFromAlphaIsInherited) {
  const Array a = matrix({1, 2, 3, 4});
  const opx::Panic panic = panic_of([&] { return linalg::gemm(a, a, {.alpha = nan}); });
  expect_finding(panic, 4, 0, {0, 0}, inherited);
  EXPECT_THAT(line_of(panic, "origin"), HasSubstr("alpha"));
}

}  // namespace
}  // namespace opx_test
