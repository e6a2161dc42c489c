// A small call takes a short path unless it is recorded. These tests hold that path to the general one.

#include <algorithm>
#include <cmath>
#include <complex>
#include <functional>
#include <string>
#include <vector>

#include "support/targets.hpp"

namespace opx::test::short_path {
namespace {

OPX_SUITE_ON_EACH_CPU_TARGET(ShortPath);

Array values(const Dims& shape, DType dtype, std::uint64_t seed = 1) {
  return uniform(shape, {.low = 1, .high = 4, .generator = Generator(seed), .dtype = DType::f64})
      .astype(dtype);
}

Array in_mode(Mode mode, const std::function<Array()>& call) {
  const ModeScope scope(mode);
  return call();
}

void expect_as_when_recorded(const std::function<Array()>& call, Mode mode = Mode::disabled) {
  const Array general = in_mode(Mode::operations, call);
  const Array quick = in_mode(mode, call);
  EXPECT_EQ(quick.dtype(), general.dtype());
  EXPECT_EQ(quick.shape(), general.shape());
  EXPECT_EQ(quick.strides(), general.strides());
  EXPECT_EQ(quick.order(), general.order());
  EXPECT_TRUE(bytes_of(quick) == bytes_of(general));
}

bool takes(const OpInfo& op, DType dtype) { return std::ranges::count(op.dtypes, dtype) > 0; }

TEST_P(ShortPath, GivesAMapTheSameBitsAndLayout) {
  for (const DType dtype : {DType::f32, DType::f64, DType::i32}) {
    const Array x = values({5, 19}, dtype);
    const Array turned = values({19, 5}, dtype, 2).transpose();
    const Array twos = full({5, 19}, 2, {.dtype = dtype});
    const std::vector<Array> partners{
        values({5, 19}, dtype, 3),  turned,     x[2],     x.slice(1, {.stop = 1}),
        twos.slice(1, {.stop = 1}), twos[0][0], x.flip(), values({2, 5, 19}, dtype)};
    for (const OpInfo& op : ops()) {
      if ((op.op_class != "transform" && op.op_class != "pairwise") || !takes(op, dtype) ||
          op.operands.size() > 2 || op.options.size() > 3)
        continue;
      SCOPED_TRACE(op.name);
      for (const Array& y : partners) {
        if (op.operands.size() == 1) {
          expect_as_when_recorded([&] { return execute(op.name, {y})[0]; });
          continue;
        }
        expect_as_when_recorded([&] { return execute(op.name, {x, y})[0]; });
        expect_as_when_recorded([&] { return execute(op.name, {y, turned})[0]; });
      }
      if (op.operands.size() == 1) continue;
      expect_as_when_recorded([&] { return execute(op.name, {x}, {{op.operands[1], 2}})[0]; });
      expect_as_when_recorded([&] { return execute(op.name, {x}, {{op.operands[0], 2}})[0]; });
    }
  }
}

TEST_P(ShortPath, GivesAReductionTheBitsOfTheTiledPath) {
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const Dims& shape :
         {Dims{2, 500}, Dims{28, 37}, Dims{150, 21}, Dims{70, 3}, Dims{20, 256}, Dims{130, 256}}) {
      const Array x = values(shape, dtype) * 0.4;
      const Array y = values(shape, dtype, 2);
      for (const OpInfo& op : ops()) {
        const bool reduces = op.op_class == "reduce" || op.op_class == "statistics" ||
                             op.op_class == "index_reduce" || op.op_class == "distance";
        const auto has_option = [&](const char* name) { return std::ranges::count(op.options, name) > 0; };
        if (!reduces || !takes(op, dtype) || !has_option("axes") || !has_option("out") || has_option("p") ||
            has_option("q"))
          continue;
        const std::vector<Array> operands = op.operands.size() == 1 ? std::vector{x} : std::vector{x, y};
        for (const int axis : {0, 1}) {
          const Array quick = execute(op.name, operands, {{"axes", axis}})[0];
          // Only the tiled path writes a result with gaps.
          const Array out = zeros({quick.size(), 2}, {.dtype = quick.dtype()}).select(1, 0);
          execute(op.name, operands, {{"axes", axis}, {"out", out}});
          EXPECT_TRUE(bytes_of(quick) == bytes_of(out)) << op.name << shape << " along " << axis;
        }
      }
    }
  }
}

TEST_P(ShortPath, ReducesAnyAxesOfADenseArray) {
  const Array x = values({3, 1, 4, 20}, DType::f64);
  for (unsigned mask = 0; mask < 16; ++mask) {
    Dims axes;
    for (int axis = 0; axis < 4; ++axis) {
      if ((mask >> axis & 1U) != 0) axes.push_back(axis - 4);
    }
    for (const bool keep_dims : {false, true}) {
      expect_as_when_recorded([&] { return sum(x, {.axes = axes, .keep_dims = keep_dims}); },
                              Mode::any_panic);
      expect_as_when_recorded([&] { return argmax(x, {.axes = axes, .keep_dims = keep_dims}); });
    }
  }
}

TEST_P(ShortPath, GivesSmallMatricesAndNormsTheSameBitsAndLayout) {
  for (const DType dtype : {DType::f32, DType::f64}) {
    const Array tall = values({6, 3}, dtype);
    const Array square = values({6, 6}, dtype, 2) + eye(6, {.dtype = dtype}) * 30;
    const Array row = square[1];
    const auto check = [](const std::function<Array()>& call) {
      expect_as_when_recorded(call, Mode::any_panic);
    };
    for (const Array& a : {square, square.transpose(), square.flip()}) {
      for (const Array& b : {tall, square.transpose(), tall.transpose().copy().transpose()}) {
        check([&] { return linalg::gemm(a, b); });
        check([&] { return linalg::gemm(b.transpose(), a); });
        check([&] { return linalg::solve(a, b); });
        check([&] { return linalg::gemv(b, a[0], {.trans = true}); });
        for (const Uplo uplo : {Uplo::lower, Uplo::upper})
          check([&] { return linalg::potrs(linalg::potrf(a, {.uplo = uplo}), b, {.uplo = uplo}); });
      }
      check([&] { return linalg::solve(a, tall.select(1, 2)); });
      check([&] { return linalg::potrs(linalg::potrf(a), row); });
      check([&] { return linalg::inverse(a); });
      check([&] { return layer_norm(a, {.gain = row, .bias = a[2]}); });
      check([&] { return rms_norm(a, {.gain = row}); });
    }
  }
}

TEST_P(ShortPath, LeavesAnOverlapToTheGeneralPath) {
  const Array x = arange(16, {.dtype = DType::f64}).reshape({4, 4});
  x += x.transpose();
  EXPECT_EQ(x[1].to_vector<double>(), (std::vector<double>{5, 10, 15, 20}));
  x -= x[0];
  EXPECT_EQ(x[3].to_vector<double>(), std::vector<double>(4, 15));
  linalg::gemm(x, x, {.out = x});
  EXPECT_EQ(x[3].to_vector<double>(), std::vector<double>(4, 450));
}

TEST_P(ShortPath, PanicsInPlaceWithTheOperandsOfTheCall) {
  const Array x = full({300}, 8.0, {.dtype = DType::f64});
  const Array y = full({300}, 2.0, {.dtype = DType::f64});
  y[250].assign(0);
  const ModeScope scope(Mode::any_panic);
  EXPECT_THROW(x /= y, Panic);
  EXPECT_EQ(x.at<double>({0}), 4);
}

TEST_P(ShortPath, AReusedResultDoesNotKeepAnIntendedInf) {
  const Array x = ones({9}, {.dtype = DType::f64});
  const Array huge = x * 1e300;
  const ModeScope scope(Mode::any_panic);
  // The second round's results take the first round's buffers.
  for (int round = 0; round < 2; ++round) {
    EXPECT_NO_THROW((x - INFINITY) + x);
    const Array overflowed = in_mode(Mode::disabled, [&] { return huge * huge; });
    EXPECT_THROW(overflowed + x, Panic);
  }
}

TEST_P(ShortPath, AFusedFunctionFollowsChangesToItsNumbersAndOperands) {
  int form = 0;
  Scalar number = 3;
  const auto function = fuse([&](const Array& x, const Array& y) {
    return form == 0 ? x - number : form == 1 ? number - x : form == 2 ? x - y : y - x;
  });
  const Array x = full({4}, 10, {.dtype = DType::f64});
  const Array y = full({4}, 1, {.dtype = DType::f64});
  const auto first = [&] { return function(x, y).at<double>({0}); };
  EXPECT_EQ(first(), 7);
  number = 4;
  EXPECT_EQ(first(), 6);
  number = std::complex<double>(0, 1);
  EXPECT_THROW(first(), DTypeError);
  number = 4;
  for (const double expected : {6, -6, 9, -9}) {
    EXPECT_EQ(first(), expected);
    EXPECT_EQ(first(), expected);
    ++form;
  }
}

}  // namespace
}  // namespace opx::test::short_path
