#include "problem.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <stdexcept>

#include <opx/creation.hpp>

namespace bench {
namespace {

opx::Array uniform(const opx::Dims& shape, std::uint32_t seed) {
  opx::Array values = opx::empty(shape, {.dtype = opx::DType::f32});
  std::mt19937 engine(seed);
  std::uniform_real_distribution<float> distribution(-1, 1);
  std::generate_n(values.data<float>(), values.size(), [&] { return distribution(engine); });
  return values;
}

}  // namespace

std::string to_string(Op op) {
  switch (op) {
    case Op::add: return "add";
    case Op::exp: return "exp";
    case Op::sum: return "sum";
    case Op::var: return "var";
    case Op::sum_axis0: return "sum_axis0";
    case Op::add_transposed: return "add_transposed";
    case Op::argmax_axis0: return "argmax_axis0";
  }
  throw std::invalid_argument("no such op");
}

Problem make_problem(Op op, std::int64_t size) {
  const auto problem = [op](const opx::Dims& in, const opx::Dims& out, opx::DType dtype, float tolerance) {
    return Problem{op, uniform(in, 1), uniform(in, 2), opx::zeros(out, {.dtype = dtype}), tolerance};
  };
  const std::int64_t side = std::llround(std::sqrt(size));
  // Eigen keeps a few running f32 totals, which drift over millions of values.
  constexpr float drift = 1e-2F;
  switch (op) {
    case Op::add: return problem({size}, {size}, opx::DType::f32, 0);
    case Op::exp: return problem({size}, {size}, opx::DType::f32, 1e-6F);
    case Op::sum:
    case Op::var: return problem({size}, {}, opx::DType::f32, drift);
    case Op::sum_axis0: return problem({side, side}, {side}, opx::DType::f32, 1e-4F);
    case Op::add_transposed: return problem({side, side}, {side, side}, opx::DType::f32, 0);
    case Op::argmax_axis0: return problem({side, side}, {side}, opx::DType::i64, 0);
  }
  throw std::invalid_argument("no such op");
}

}  // namespace bench
