#include "opx/opx.hpp"
#include "support/sweep/random_calls.hpp"
#include "support/targets.hpp"

// A result's bits depend on nothing but the operands, their layout and the instruction set or device.

namespace opx::test {
namespace {

OPX_SUITE_ON_EACH_TARGET(Repeat);
OPX_SUITE_ON_EACH_CPU_TARGET(RepeatOnThreads);

View moved_by(const View& view, std::int64_t elements) {
  View moved = view;
  const std::int64_t bytes = elements * format_of(view.dtype).bytes;
  moved.memory = std::make_shared<Bytes>(bytes, filler);
  moved.memory->insert(moved.memory->end(), view.memory->begin(), view.memory->end());
  moved.offset += bytes;
  return moved;
}

void expect_same_bits_on_any_thread_count(const Call& call) {
  EXPECT_TRUE(bits_ignore_threads([&] { return run(call); })) << describe(call);
}

TEST_P(RepeatOnThreads, ElementwiseBitsIgnoreTheThreadCount) {
  Random random;
  for (const DType dtype : {DType::f32, DType::f64}) {
    const Shape shape{701, 599};
    const Values values = random_values(random, dtype, size_of(shape), Data::mixed);
    const View x = view_of(dtype, values, shape);
    const View y = view_of(dtype, Values(values.rbegin(), values.rend()), shape, {1, 701});
    for (const std::string& op : typical_elementwise_ops()) {
      expect_same_bits_on_any_thread_count({op, arity(op) == 2 ? std::vector{x, y} : std::vector{x}});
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
    // The values are close to 1, so that a product too stays in range and rounds at every step.
    Values values(size);
    for (Real& value : values) value = random.uniform(0.99, 1.01);
    View x = vector_of(dtype, values);
    for (const auto& [shape, axes] : shapes_and_axes) {
      x.shape = shape;
      x.strides = strides_of(shape);
      // The other reductions are exact.
      for (const char* op : {"sum", "prod", "mean", "norm1", "norm2", "norm_max", "var", "stddev"})
        expect_same_bits_on_any_thread_count({.op = op, .inputs = {x}, .axes = axes});
    }
  }
}

TEST_P(Repeat, BitsIgnoreAlignment) {
  Random random;
  for (const std::string& op : typical_ops()) {
    for (const DType dtype : float_dtypes) {
      Call call = plain_call(random, op, dtype, {37, 131});
      if (reduces(op)) call.axes = random.pick({Shape{0}, Shape{1}, Shape{0, 1}});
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
  for (const std::string& op : typical_ops()) {
    for (const DType dtype : float_dtypes) {
      Call call = plain_call(random, op, dtype, {37, 131});
      Values values = call.inputs[0].read();
      for (const Real edge : edge_values(dtype)) values[random.below(std::ssize(values) / 4)] = edge;
      call.inputs[0].write(values);
      if (reduces(op)) call.axes = Shape{random.below(2)};
      const Bytes plain = bytes_of(run(call));
      for (const Mode mode : {Mode::nan_panic, Mode::inf_panic, Mode::all, Mode::all | Mode::any_panic}) {
        call.mode = mode;
        call.out = allocate(result_dtype(call), result_shape(call));
        ASSERT_TRUE(bytes_of(run(call)) == plain) << describe(call);
      }
    }
  }
  profiler::reset();
}

}  // namespace
}  // namespace opx::test
