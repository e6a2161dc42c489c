// No op's bits depend on the caller's rounding mode, or on its flushing of subnormals.

#include <cfenv>
#include <cmath>
#include <thread>

#include "ops/elementwise/formulas.hpp"
#include "opx/opx.hpp"
#include "support/checks.hpp"
#include "support/control_word.hpp"
#include "support/sweep/binades.hpp"
#include "support/sweep/random_calls.hpp"
#include "support/targets.hpp"

namespace opx::test::caller_float_mode {
namespace {

OPX_SUITE_ON_EACH_TARGET(CallersFloatMode);
OPX_SUITE_ON_EACH_CPU_TARGET(CallersFloatModeOnThreads);

struct FloatState {
  int rounding = FE_TONEAREST;
  bool flushes = false;
  int flags = 0;
};

/// Runs the op in this state, and expects it to leave the state as it is, with no new flag raised.
template <class Op>
auto run_in(const FloatState& state, const Op& op, const std::string& description) {
  std::fenv_t saved{};
  std::fegetenv(&saved);
  const std::shared_ptr<void> restore(nullptr, [&](void*) { std::fesetenv(&saved); });
  std::fesetround(state.rounding);
  if (state.flushes) set_control_word(control_word() | flush_to_zero);
  std::feclearexcept(FE_ALL_EXCEPT);
  std::feraiseexcept(state.flags);
  const std::uint64_t word = control_word();
  const int flags = std::fetestexcept(FE_ALL_EXCEPT);
  auto result = op();
  synchronize();
  const bool kept = control_word() == word && std::fegetround() == state.rounding &&
                    std::fetestexcept(FE_ALL_EXCEPT) == flags;
  EXPECT_TRUE(kept) << "the caller's floating-point state changed " << description;
  return result;
}

/// Each state gets a new thread, whose workers are new too and so inherit the state.
void expect_same_bits_in_any_state(const std::function<Array()>& op, const std::string& description) {
  const Bytes usual = bytes_of(op());
  for (const FloatState& state : {FloatState{},
                                  {.flushes = true},
                                  {.rounding = FE_UPWARD},
                                  {.rounding = FE_TOWARDZERO, .flags = FE_INVALID | FE_OVERFLOW},
                                  {.rounding = FE_DOWNWARD, .flushes = true}}) {
    std::thread([&] {
      EXPECT_TRUE(bytes_of(run_in(state, op, description)) == usual)
          << "with rounding " << state.rounding << " and flushing " << state.flushes << description;
    }).join();
  }
}

/// Any rounding mode but to-nearest is combined with flushing subnormals.
std::vector<Array> execute_in(int rounding, const std::string& op, const std::vector<Array>& operands,
                              const Attributes& attributes) {
  return run_in(
      {rounding, rounding != FE_TONEAREST}, [&] { return execute(op, operands, attributes); }, op);
}

TEST_P(CallersFloatMode, ChangesNoBitOfAnElementwiseOp) {
  for (const elementwise::Formula& formula : elementwise::all_formulas()) {
    for (const DType dtype : {DType::f32, DType::f64, DType::c64, DType::c128}) {
      if (!formula.dtypes().has(dtype) || formula.needs >= elementwise::Needs::condition) continue;
      // The usual range is sampled densely, since the rounding mode might change only a few results.
      Trial trial(formula.op, dtype);
      std::vector<Array> operands;
      for (int place = 0; place < formula.operands; ++place) {
        const Generator generator(place);
        const Array usual = uniform({4000}, {.low = formula.domain.low,
                                             .high = formula.domain.high,
                                             .generator = generator,
                                             .dtype = part_of(dtype)});
        operands.push_back(concatenate({usual.astype(dtype), trial.place(from_all_binades(trial, 100))}));
      }
      const auto bytes_in = [&](int rounding) {
        return bytes_of(execute_in(rounding, formula.op, operands, {}).at(0));
      };
      const Bytes nearest = bytes_in(FE_TONEAREST);
      EXPECT_TRUE(bytes_in(FE_UPWARD) == nearest) << formula.op << " of " << dtype;
      EXPECT_TRUE(bytes_in(FE_TOWARDZERO) == nearest) << formula.op << " of " << dtype;
    }
  }
}

// Of every four rows, one is subnormal, one overflows or vanishes in exp, and the rest only round.
View sensitive_table(Random& random, DType dtype, std::int64_t rows) {
  constexpr std::int64_t width = 67;
  Values values = random_values(random, dtype, rows * width, Data::mixed);
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    if (i / width % 4 == 0) values[i] *= 9 * ulp(dtype, 0);
    if (i / width % 4 == 1) values[i] *= std::log(ulp(dtype, 0)) / 7;
  }
  return view_of(dtype, values, {rows, width});
}

TEST_P(CallersFloatMode, ChangesNoBitNearTheEndsOfTheRange) {
  Random random;
  for (const DType dtype : float_dtypes) {
    const View x = sensitive_table(random, dtype, 8);
    const View y = sensitive_table(random, dtype, 8);
    for (const std::string& op : typical_ops()) {
      std::vector<Array> operands{x.array(), y.array()};
      operands.resize(arity(op));
      Attributes attributes;
      if (reduces(op)) attributes["axes"] = 1;
      if (takes_condition(op)) attributes["condition"] = cond::greater(0);
      expect_same_bits_in_any_state([&] { return execute(op, operands, attributes).at(0); },
                                    " in " + op + " of " + to_string(dtype));
    }
  }
}

TEST_P(CallersFloatModeOnThreads, DoesNotReachTheWorkers) {
  Random random;
  set_threads(3);
  const Array x = sensitive_table(random, DType::f32, 8000).array();
  expect_same_bits_in_any_state([&] { return x * x + x; }, " in arithmetic");
  expect_same_bits_in_any_state([&] { return sum(x, {.axes = {1}}); }, " in sum");
}

TEST_P(CallersFloatMode, DoesNotRoundANumber) {
  for (const DType dtype : float_dtypes) {
    for (const Real exact : {0.1L, 0.7L, 2.5L * ulp(dtype, 0)}) {
      const auto number = static_cast<double>(exact);
      const Array zero = vector_of(dtype, {0}).array();
      const Array x = vector_of(dtype, {number}).array();
      const std::string description = " for " + to_string(Scalar(number)) + " in " + to_string(dtype);
      expect_same_bits_in_any_state([&] { return zero + number; }, description);
      expect_same_bits_in_any_state([&] { return match(x, cond::equal(number)); }, description);
      expect_same_bits_in_any_state([&] { return match(x, cond::eps_equals(0, number)); }, description);
    }
  }
}

TEST_P(CallersFloatMode, ChangesNoBitOfACast) {
  Random random;
  for (const DType from : {DType::i32, DType::u64, DType::f16, DType::bf16, DType::f32, DType::f64}) {
    const Array x = vector_of(from, random_values(random, from, 999, Data::wild)).array();
    for (const DType to : all_dtypes) {
      expect_same_bits_in_any_state([&] { return x.astype(to); },
                                    " from " + to_string(from) + " to " + to_string(to));
    }
  }
}

TEST_P(CallersFloatMode, DoesNotRoundALongDouble) {
  const Array one = ones({1}, {.dtype = DType::f32});
  const Array tenth = run_in(
      {FE_DOWNWARD}, [&] { return one * 0.1L; }, "for a tenth");
  const Array too_large = run_in(
      {FE_DOWNWARD}, [&] { return one * 1e300L; }, "for an overflow");
  EXPECT_EQ(tenth.item<float>(), 0.1F);
  EXPECT_EQ(too_large.item<float>(), HUGE_VALF);
}

using CallersFloatModeOnTheCpu = OnTarget;

TEST_F(CallersFloatModeOnTheCpu, ChangesNoBitOfAnyOtherOpOutsideBlasAndLapack) {
  enter(cpu_targets().front());
  for (const OpInfo& info : ops()) {
    if (info.op_class == "linalg" || info.op_class == "transform" || info.op_class == "pairwise") continue;
    for (const Reference& reference : all_references()) {
      for (const DType dtype : {DType::f32, DType::f64}) {
        if (reference.op != info.name || !reference.takes.has(dtype)) continue;
        const auto results_in = [&](int rounding) {
          std::vector<Bytes> results;
          set_seed(0);
          Trial trial(info.name, dtype);
          trial.executor = [&](const std::vector<Array>& operands, const Attributes& attributes) {
            const std::vector<Array> arrays = execute_in(rounding, info.name, operands, attributes);
            for (const Array& array : arrays) results.push_back(bytes_of(decompress(array)));
            return arrays;
          };
          trial.conduct(reference.check, true);
          return results;
        };
        EXPECT_TRUE(results_in(FE_UPWARD) == results_in(FE_TONEAREST)) << info.name << " of " << dtype;
      }
    }
  }
}

// ctest gives each test a process, so the first call here also reads the environment.
TEST(CallersFloatFlags, SurviveTheFirstCallFilesAndReports) {
  const Array x = run_in(
      {},
      [] {
        return ones({4, 4});
      },
      "in the first call");
  const std::filesystem::path folder = opx_test::new_folder();
  const ModeScope recorded(Mode::all);
  for (const char* const name : {"x.npy", "x.npz", "x.csv", "x.bin", "x.pb", "x.safetensors", "x.npy.gz"}) {
    const std::filesystem::path file = folder / name;
    const auto save_and_load = [&] {
      opx::save(file, x / 3);
      return opx::load(file);
    };
    run_in({}, save_and_load, name);
  }
  const std::filesystem::path page = folder / "report.html";
  const auto report = [&] {
    profiler::report().save(page);
    return true;
  };
  run_in({}, report, "in a report");
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace opx::test::caller_float_mode
