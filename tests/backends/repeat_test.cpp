#include <cfenv>
#include <cmath>
#include <functional>
#include <string>
#include <thread>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include "ops/support/random.hpp"
#include "ops/support/reference.hpp"
#include "ops/support/targets.hpp"
#include "opx/opx.hpp"

// A result's bits depend on nothing but the operands, their layout and the instruction set or device.

namespace opx::test {
namespace {

OPX_SUITE_ON_EACH_TARGET(Repeat);
OPX_SUITE_ON_EACH_CPU_TARGET(RepeatOnThreads);

// The processor's floating-point control word, and its bits for flushing subnormals to zero.
#if defined(__x86_64__)
constexpr std::uint64_t flush_to_zero = 0x8040;
std::uint64_t control_word() { return _mm_getcsr(); }
void set_control_word(std::uint64_t word) { _mm_setcsr(static_cast<unsigned>(word)); }
#elif defined(__aarch64__)
constexpr std::uint64_t flush_to_zero = 1U << 24U;
std::uint64_t control_word() {
  std::uint64_t word = 0;
  asm volatile("mrs %0, fpcr" : "=r"(word));
  return word;
}
void set_control_word(std::uint64_t word) { asm volatile("msr fpcr, %0" : : "r"(word)); }
#else
constexpr std::uint64_t flush_to_zero = 0;
std::uint64_t control_word() { return 0; }
void set_control_word(std::uint64_t /*word*/) {}
#endif

struct HostState {
  int rounding = FE_TONEAREST;
  bool flushes = false;
  int flags = 0;
};

constexpr std::array host_states{HostState{.flushes = true}, HostState{.rounding = FE_UPWARD},
                                 HostState{.rounding = FE_TOWARDZERO, .flags = FE_INVALID | FE_OVERFLOW},
                                 HostState{.rounding = FE_DOWNWARD, .flushes = true}, HostState{}};

// On a new thread, whose workers are new too and so inherit its state.
void expect_same_bits_in_any_host_state(const std::function<Array()>& op, const std::string& description) {
  const Bytes usual = bytes_of(op());
  for (const HostState& state : host_states) {
    std::thread([&] {
      std::fesetround(state.rounding);
      if (state.flushes) set_control_word(control_word() | flush_to_zero);
      std::feclearexcept(FE_ALL_EXCEPT);
      std::feraiseexcept(state.flags);
      const std::uint64_t word = control_word();
      const int flags = std::fetestexcept(FE_ALL_EXCEPT);
      const Array result = op();
      const bool kept = control_word() == word && std::fetestexcept(FE_ALL_EXCEPT) == flags &&
                        std::fegetround() == state.rounding;
      EXPECT_TRUE(kept) << "the host's state changed" << description;
      EXPECT_TRUE(bytes_of(result) == usual)
          << "with rounding " << state.rounding << " and flushing " << state.flushes << description;
    }).join();
  }
}

View moved_by(const View& view, std::int64_t elements) {
  View moved = view;
  const std::int64_t bytes = elements * format_of(view.dtype).bytes;
  moved.memory = std::make_shared<Bytes>(bytes, filler);
  moved.memory->insert(moved.memory->end(), view.memory->begin(), view.memory->end());
  moved.offset += bytes;
  return moved;
}

// Like `run`, but the result survives a panic.
Bytes bits_written_by(const Call& call) {
  try {
    return bytes_of(run(call));
  } catch (const Panic&) {
    return bytes_of(call.out.value().array());
  }
}

void expect_same_bits_on_any_thread_count(const Call& call) {
  set_threads(1);
  const Bytes alone = bytes_of(run(call));
  for (const int count : {2, 7}) {
    set_threads(count);
    EXPECT_TRUE(bytes_of(run(call)) == alone) << describe(call);
  }
}

TEST_P(RepeatOnThreads, ElementwiseBitsIgnoreTheThreadCount) {
  Random random;
  for (const DType dtype : {DType::f32, DType::f64}) {
    const Shape shape{701, 599};
    const Values values = random_values(random, dtype, size_of(shape), Data::mixed);
    const View x = view_of(dtype, values, shape);
    const View y = view_of(dtype, Values(values.rbegin(), values.rend()), shape, {1, 701});
    for (const Op& op : elementwise_ops()) {
      expect_same_bits_on_any_thread_count(call_on(op, op.arity() == 2 ? std::vector{x, y} : std::vector{x}));
    }
  }
}

TEST_P(RepeatOnThreads, ReducedBitsIgnoreTheThreadCount) {
  Random random;
  constexpr std::int64_t size = 1'050'000;
  const std::vector<std::pair<Shape, Shape>> shapes_and_axes{{{size}, {0}},       {{350'000, 3}, {0}},
                                                             {{3, 350'000}, {1}}, {{1000, 1050}, {0}},
                                                             {{1000, 1050}, {1}}, {{2500, 6, 70}, {0, 2}}};
  for (const DType dtype : {DType::f32, DType::f64}) {
    // Close to 1, so that a product too stays in range and rounds at every step.
    Values values(size);
    for (Real& value : values) value = random.between(0.99, 1.01);
    View x = vector_of(dtype, values);
    for (const auto& [shape, axes] : shapes_and_axes) {
      x.shape = shape;
      x.strides = strides_of(shape);
      for (const Op& op : reductions()) {
        if (op.gives != Gives::total && op.gives != Gives::real) continue;  // The rest are exact.
        Call call = call_on(op, {x});
        call.axes = axes;
        expect_same_bits_on_any_thread_count(call);
      }
    }
  }
}

TEST_P(Repeat, BitsIgnoreAlignment) {
  Random random;
  for (const Op& op : all_ops()) {
    for (const DType dtype : float_dtypes) {
      Call call = plain_call(random, op, dtype, {37, 131});
      if (op.reduces()) call.axes = random.pick({Shape{0}, Shape{1}, Shape{0, 1}});
      const Bytes first = bytes_of(run(call));
      for (std::int64_t shift = 1; shift <= 16; ++shift) {
        for (View& input : call.inputs) input = moved_by(input, 1);
        call.out = allocate(result_dtype(call), result_shape(call), {}, 3 * shift);
        ASSERT_TRUE(bytes_of(run(call)) == first) << describe(call);
      }
    }
  }
}

TEST_P(Repeat, BitsIgnoreTheMode) {
  Random random;
  for (const Op& op : all_ops()) {
    for (const DType dtype : float_dtypes) {
      Call call = plain_call(random, op, dtype, {37, 131});
      Values values = call.inputs[0].read();
      for (const Real edge : edge_values(dtype)) values[random.below(std::ssize(values) / 4)] = edge;
      call.inputs[0].write(values);
      if (op.reduces()) call.axes = Shape{random.below(2)};
      const Bytes plain = bytes_of(run(call));
      for (const Mode mode : {Mode::nan_panic, Mode::inf_panic, Mode::all, Mode::all | Mode::any_panic}) {
        call.mode = mode;
        call.out = allocate(result_dtype(call), result_shape(call));
        ASSERT_TRUE(bits_written_by(call) == plain) << describe(call);
      }
    }
  }
  profiler::reset();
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

TEST_P(Repeat, BitsIgnoreTheHostsFloatingPointStateAndLeaveIt) {
  Random random;
  for (const DType dtype : float_dtypes) {
    const View x = sensitive_table(random, dtype, 8);
    const View y = sensitive_table(random, dtype, 8);
    for (const Op& op : all_ops()) {
      Call call = call_on(op, op.arity() == 2 ? std::vector{x, y} : std::vector{x});
      if (op.reduces()) call.axes = Shape{1};
      expect_same_bits_in_any_host_state([&] { return run(call); }, describe(call));
    }
  }
}

TEST_P(RepeatOnThreads, WorkersIgnoreTheHostsFloatingPointState) {
  Random random;
  set_threads(3);
  const Array x = sensitive_table(random, DType::f32, 8000).array();
  expect_same_bits_in_any_host_state([&] { return x * x + x; }, " in arithmetic");
  expect_same_bits_in_any_host_state([&] { return sum(x, {.axes = {1}}); }, " in sum");
}

TEST_P(Repeat, NumbersAreRoundedWithoutTheHostsFloatingPointState) {
  for (const DType dtype : float_dtypes) {
    for (const Real exact : {0.1L, 0.7L, 2.5L * ulp(dtype, 0)}) {
      const auto number = static_cast<double>(exact);
      const Array zero = vector_of(dtype, {0}).array();
      const Array x = vector_of(dtype, {number}).array();
      const std::string description = " for " + to_string(Scalar(number)) + " in " + to_string(dtype);
      expect_same_bits_in_any_host_state([&] { return zero + number; }, description);
      expect_same_bits_in_any_host_state([&] { return match(x, cond::equal(number)); }, description);
      expect_same_bits_in_any_host_state([&] { return match(x, cond::eps_equals(0, number)); }, description);
    }
  }
}

TEST_P(Repeat, CastsIgnoreTheHostsFloatingPointState) {
  Random random;
  for (const DType from : {DType::i32, DType::u64, DType::f16, DType::bf16, DType::f32, DType::f64}) {
    const Array x = vector_of(from, random_values(random, from, 999, Data::wild)).array();
    for (const DType to : all_dtypes) {
      expect_same_bits_in_any_host_state([&] { return x.astype(to); },
                                         " from " + to_string(from) + " to " + to_string(to));
    }
  }
}

TEST_P(Repeat, ALongDoubleIsRoundedToNearestWhateverTheHostsMode) {
  const Array one = ones({1}, {.dtype = DType::f32});
  std::fenv_t saved{};
  std::fegetenv(&saved);
  std::feclearexcept(FE_ALL_EXCEPT);
  std::fesetround(FE_DOWNWARD);
  const Array tenth = one * 0.1L;
  const Array too_large = one * 1e300L;
  const int flags = std::fetestexcept(FE_ALL_EXCEPT);
  std::fesetenv(&saved);
  EXPECT_EQ(flags, 0);
  EXPECT_EQ(tenth.item<float>(), 0.1F);
  EXPECT_EQ(too_large.item<float>(), HUGE_VALF);
}

}  // namespace
}  // namespace opx::test
