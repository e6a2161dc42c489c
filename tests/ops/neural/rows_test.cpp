// The CPU has kernels for softmax and the norms of whole rows, with a path for each kind of length.

#include "ops/neural/references.hpp"
#include "ops/reduce/formulas.hpp"
#include "support/checks.hpp"
#include "support/profile.hpp"
#include "support/targets.hpp"

namespace opx::test::row_kernels {
namespace {

OPX_SUITE_ON_EACH_CPU_TARGET(RowKernels);

/// These straddle a vector, an unrolled loop and a segment of a sum, at every width.
constexpr std::array<std::int64_t, 17> lengths{1,  2,  3,  4,  7,  8,   9,   15,  16,
                                               17, 33, 48, 65, 96, 100, 131, 4200};

Shape shape_for(std::int64_t length) { return {length < 10 ? 67 : length < 200 ? 5 : 1, length}; }

TEST_P(RowKernels, SoftmaxIsRightAtAnyLengthWithMasksAndSubnormalResults) {
  for (const char* op : {"softmax", "log_softmax"}) {
    for (const DType dtype : {DType::f32, DType::f64}) {
      Trial trial(op, dtype);
      for (const std::int64_t length : lengths) {
        const Real reach = trial.coin() ? 4 : dtype == DType::f32 ? 60 : 390;
        Tensor x = trial.draw(shape_for(length), {-reach, reach});
        for (std::size_t i = 0; i < x.values.size(); i += 7) x.values[i] = -infinity;
        x.values.back() = x.values[x.values.size() - length];  // The last vector repeats some lanes.
        trial.note = to_string(Dims(x.shape));
        reduction::check_softmax_on(trial, x, {.axes = Shape{1}, .with_out = true});
      }
    }
  }
}

TEST_P(RowKernels, NormsAreRightAtAnyLength) {
  for (const char* op : {"layer_norm", "rms_norm"}) {
    for (const DType dtype : {DType::f32, DType::f64}) {
      Trial trial(op, dtype);
      for (const std::int64_t length : lengths) layers::check_norm(trial, shape_for(length), trial.coin());
    }
  }
}

Array rows_of(const Dims& shape, DType dtype = DType::f32) {
  return normal(shape, {.generator = Generator(1), .dtype = DType::f32}).astype(dtype);
}

Array by_rows(const std::string& op, const Array& x, const Array& out = {}) {
  Attributes attributes{{"out", out}};
  if (op.ends_with("softmax")) attributes["axes"] = -1;
  return execute(op, {x}, attributes).at(0);
}

constexpr std::array row_ops{"softmax", "log_softmax", "layer_norm", "rms_norm"};

TEST_P(RowKernels, GiveARowTheSameBitsInPlaceAndBesideAnyOthers) {
  for (const char* op : row_ops) {
    for (const std::int64_t length : {3, 21, 100}) {
      const Array x = rows_of({9, length});
      const Array alone = by_rows(op, x);
      x[4].assign(std::nan(""));
      const ModeScope watched(Mode::inf_panic);
      by_rows(op, x, x);
      EXPECT_EQ(count(x, cond::nan()).item<std::int64_t>(), length) << op;
      x[4].assign(alone[4]);
      EXPECT_TRUE(bytes_of(x) == bytes_of(alone)) << op << length;
    }
  }
}

TEST_P(RowKernels, StreamALargeResultWithTheSameBits) {
  if (GetParam() != cpu_targets().front()) GTEST_SKIP() << "One target is enough for so many elements.";
  set_threads(2);
  for (const DType dtype : {DType::f32, DType::f64}) {
    const std::int64_t length = dtype == DType::f32 ? 1040 : 520;
    const Array few = rows_of({9, length}, dtype);
    const Array many = few.broadcast_to({450, 9, length}).copy();
    for (const char* op : row_ops)
      EXPECT_TRUE(all(equal(by_rows(op, many), by_rows(op, few))).item<bool>()) << op;
  }
}

TEST_P(RowKernels, MaskedRowsNeedNoTemporaryUnderAPanicMode) {
  for (const char* op : {"softmax", "log_softmax"}) {
    for (const std::int64_t length : {3, 100}) {
      const ModeScope watched(Mode::all | Mode::any_panic);
      const Array x = where(arange(length) < 2, rows_of({40, length}), -HUGE_VAL);
      profiler::reset();
      by_rows(op, x, x);
      // The general steps would store each row's greatest value and its total.
      EXPECT_EQ(opx_test::total(opx_test::profile().at("memory"), "allocations"), 0);
      // A mask that has been handed on is still one.
      EXPECT_EQ((x + 0).at<double>({39, -1}), op == std::string("softmax") ? 0 : -HUGE_VAL);
    }
  }
}

TEST_P(RowKernels, SoftmaxPanicsAsTheGeneralStepsDo) {
  const auto message_for = [](const char* op, const Array& x, const Array& out) {
    const ModeScope watched(Mode::any_panic);
    const std::string message = opx_test::message_of<Panic>([&] { by_rows(op, x, out); });
    return message.substr(0, message.find("\n  call"));
  };
  for (const char* op : {"softmax", "log_softmax"}) {
    for (const DType dtype : {DType::f16, DType::f32}) {
      const double huge = finfo(dtype).max;
      for (const std::int64_t length : {3, 37}) {
        for (const auto& [first, last] :
             {std::pair{1.0, std::nan("")}, {1.0, HUGE_VAL}, {1.0, -HUGE_VAL}, {huge, -huge}}) {
          std::vector<double> values(4 * length, 0.5);
          values[2 * length] = first;
          values[3 * length - 1] = last;
          const Array x = array(values, {4, length}).astype(dtype);
          const Array columns = x.copy(Order::f);
          const std::string wanted = message_for(op, columns, {});
          EXPECT_EQ(wanted.empty(), op == std::string("softmax") && last < 0);
          EXPECT_EQ(message_for(op, x, {}), wanted);
          EXPECT_EQ(message_for(op, x, x), wanted);
        }
      }
    }
  }
}

TEST_P(RowKernels, NormsPanicAtAGainThatOverflows) {
  for (const DType dtype : {DType::f16, DType::f32}) {
    const Array x = zeros({20, 100}, {.dtype = dtype});
    x.slice(1, {7, 8}).assign(1);
    const Array gain = full({100}, finfo(dtype).max / 8, {.dtype = dtype});
    const ModeScope watched(Mode::inf_panic);
    const Panic panic = opx_test::panic_of([&] { rms_norm(x, {.gain = gain}); });
    EXPECT_EQ(panic.inf_count(), 20);
    EXPECT_EQ(panic.index(), (Dims{0, 7}));
  }
}

}  // namespace
}  // namespace opx::test::row_kernels
