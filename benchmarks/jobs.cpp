#include "jobs.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>
#include <span>
#include <stdexcept>
#include <string>

#include <opx/opx.hpp>

#include "programs.hpp"

namespace bench {
namespace {

using opx::Array;
using opx::DType;
using Size = std::int64_t;

Array uniform(const opx::Dims& shape, std::uint32_t seed, DType dtype = DType::f32) {
  return opx::uniform(shape, {.low = -1, .generator = opx::Generator(seed), .dtype = DType::f32})
      .astype(dtype);
}

Operands of(const Array& x, const opx::Dims& result, DType dtype = DType::f32, const Array& y = {}) {
  return {x, y, opx::zeros(result, {.dtype = dtype})};
}

Size side(Size size) { return std::llround(std::sqrt(size)); }
Array square(Size size, std::uint32_t seed = 1) { return uniform({side(size), side(size)}, seed); }

template <DType dtype>
Operands two_vectors(Size size) {
  return of(uniform({size}, 1, dtype), {size}, dtype, uniform({size}, 2, dtype));
}

Operands one_vector(Size size) { return of(uniform({size}, 1) * 4, {size}); }
Operands positive_vector(Size size) { return of(uniform({size}, 1) * 4 + 5, {size}); }

/// A sum of these is far from 0, so a tolerance can be a share of it.
template <DType dtype>
Operands to_number(Size size) {
  return of(uniform({size}, 1) + 0.25, {}, dtype);
}

template <DType dtype>
Operands square_to_line(Size size) {
  return of(square(size), {side(size)}, dtype);
}

Operands two_squares(Size size) {
  return of(square(size), {side(size), side(size)}, DType::f32, square(size, 2));
}

Operands square_of_doubles(Size n) { return of(uniform({n, n}, 1, DType::f64), {n, n}, DType::f64); }

Operands positive_definite(Size n) {
  const Array x = uniform({n, n}, 1, DType::f64);
  return of((x + x.transpose() + opx::eye(n, {.dtype = DType::f64}) * (2 * n)).copy(), {n, n}, DType::f64);
}

template <int axis>
Operands points(Size count) {
  return of(uniform({count, 3}, 1) + 0.25, {axis == 0 ? 3 : count});
}

Operands rank_five(Size /*size*/) {
  return {uniform({32, 32, 32, 32, 16}, 1).transpose(), {}, opx::zeros({32, 32}).transpose()};
}

Operands table(Size rows) { return of(uniform({rows, 64}, 1, DType::f64), {2}, DType::f64); }

constexpr Size features = 1024;

Operands activations(Size size) {
  return of(uniform({size / features, features}, 1) * 4, {size / features, features});
}

/// y's rows are the gains and the biases.
Operands activations_and_weights(Size size) {
  Operands operands = activations(size);
  operands.y = uniform({2, features}, 2);
  return operands;
}

Operands points_and_centres(Size count) {
  return of(uniform({count, 32}, 1), {16, 32}, DType::f32, uniform({16, 32}, 2));
}

/// No two of these are equal, since the peers' fastest sorts put equal elements in any order.
Array distinct(const opx::Dims& shape) {
  const Array values = opx::empty(shape, {.dtype = DType::f32});
  const std::span elements(values.data<float>(), values.size());
  std::iota(elements.begin(), elements.end(), static_cast<float>(-values.size()) / 2);
  std::shuffle(elements.begin(), elements.end(), std::mt19937(1));
  return values;
}

/// A `length` of 0 asks for one vector.
template <DType dtype, Size length = 0>
Operands lines_to_sort(Size size) {
  const opx::Dims shape = length == 0 ? opx::Dims{size} : opx::Dims{size / std::max<Size>(length, 1), length};
  return of(distinct(shape), shape, dtype);
}

template <Size lines, Size k>
Operands lines_to_pick_from(Size size) {
  return of(distinct({lines, size / lines}), {lines, k}, DType::i64);
}

Array random_indices(Size count, Size extent) {
  const Array indices = opx::empty({count}, {.dtype = DType::i64});
  std::mt19937 engine(2);
  std::uniform_int_distribution<Size> distribution(0, extent - 1);
  std::generate_n(indices.data<Size>(), count, [&] { return distribution(engine); });
  return indices;
}

/// x has the values, y the indices, and `out` is the target.
template <Size places>
Operands elements_to_scatter(Size size) {
  return of(uniform({size}, 1), {places}, DType::f32, random_indices(size, places));
}

/// This is the gradient of a table of embeddings.
Operands rows_to_scatter(Size size) {
  constexpr Size width = 64;
  constexpr Size places = 30'000;
  return of(uniform({size / width, width}, 1), {places, width}, DType::f32,
            random_indices(size / width, places));
}

/// This is examples/outliers.cpp, with a threshold that these rows reach.
Array outliers(const Operands& given) {
  const Array& x = given.x;
  const Array z = (x - opx::mean(x, {.axes = {0}})) / opx::stddev(x, {.axes = {0}});
  const Array gram =
      opx::linalg::syrk(z, {.trans = true, .alpha = 1.0 / static_cast<double>(x.shape()[0] - 1)});
  const Array distance =
      opx::norm2(opx::linalg::trsm(opx::linalg::potrf(gram), z.transpose()), {.axes = {0}});
  return opx::array<double>({static_cast<double>(opx::linalg::iamax(distance)),
                             opx::count(distance, opx::cond::greater(9.0)).item<double>()},
                            {2});
}

Array layer_norm(const Operands& o) { return opx::layer_norm(o.x, {.gain = o.y[0], .bias = o.y[1]}); }

/// Returns the mean of the points that are nearest to each centre. `scores` is `[points, centres]`.
Array new_centres(const Array& x, const Array& scores) {
  const Size count = scores.shape()[1];
  const Array nearest = opx::argmin(scores, {.axes = {1}});
  const Array totals = opx::zeros({count, x.shape()[1]}, {.dtype = x.dtype()});
  opx::scatter_add(totals, nearest, x, {.axis = 0});
  return totals / opx::bincount(nearest, {.min_length = count}).astype(x.dtype()).expand_dims(1);
}

Array k_means_by_distances(const Operands& o) {
  return new_centres(o.x, opx::euclidean_distance(o.x, o.y, {.all_pairs = true}));
}

/// The peers do this too. A point's own length doesn't change which centre is nearest.
Array k_means_by_products(const Operands& o) {
  return new_centres(o.x, opx::linear(o.x, o.y * -2, {.bias = opx::squared_norm(o.y, {.axes = {1}})}));
}

/// Alternates an op and a BLAS call, which compete for the same threads.
Array alternate(const Operands& given) {
  opx::linalg::gemm(given.x, given.y, {.out = given.out});
  return opx::tanh(given.out, {.out = given.out});
}

Array arithmetic(const Array& x, const Array& y, const Array& out) {
  return opx::subtract((x * y + 1) * x, y, {.out = out});
}
Array activation(const Array& x, const Array& y, const Array& out) {
  return opx::multiply(opx::tanh(x * y + 1), x, {.out = out});
}

template <auto chain>
Array fused(const Operands& o) {
  static const auto function = opx::fuse([](const Array& x, const Array& y) { return chain(x, y, {}); });
  return function(o.x, o.y, {.out = o.out});
}

template <auto chain>
Array unfused(const Operands& o) {
  return chain(o.x, o.y, o.out);
}

Array add(const Operands& o) { return opx::add(o.x, o.y, {.out = o.out}); }

Array sort(const Operands& o) { return opx::sort(o.x, {.out = o.out}); }
Array argsort(const Operands& o) { return opx::argsort(o.x, {.out = o.out}); }
Array top_k(const Operands& o) { return opx::top_k(o.x, o.out.shape()[1]).indices; }
Array scatter_add(const Operands& o) { return opx::scatter_add(o.out, o.y, o.x, {.axis = 0}); }

template <int... axes>
Array sum_over(const Operands& o) {
  return opx::sum(o.x, {.axes = {axes...}, .out = o.out});
}

// Eigen keeps a few running f32 totals, which drift over millions of values.
constexpr double drift = 2e-2;
constexpr double rounding = 1e-6;
constexpr double sums = 1e-4;

const std::array jobs{
    Job{"add", two_vectors<DType::f32>, add, eigen::add},
    Job{"add_f16", two_vectors<DType::f16>, add, eigen::add_f16},
    Job{"add_new", two_vectors<DType::f32>, [](const Operands& o) { return o.x + o.y; }, eigen::add_new},
    Job{"exp", one_vector, [](const Operands& o) { return opx::exp(o.x, {.out = o.out}); }, eigen::exp,
        rounding},
    Job{"log", positive_vector, [](const Operands& o) { return opx::log(o.x, {.out = o.out}); }, eigen::log,
        rounding},
    Job{"tanh", one_vector, [](const Operands& o) { return opx::tanh(o.x, {.out = o.out}); }, eigen::tanh,
        rounding},
    Job{"sum", to_number<DType::f32>, [](const Operands& o) { return opx::sum(o.x, {.out = o.out}); },
        eigen::sum, drift},
    Job{"var", to_number<DType::f32>, [](const Operands& o) { return opx::var(o.x, {.out = o.out}); },
        eigen::var, drift},
    Job{"argmax", to_number<DType::i64>, [](const Operands& o) { return opx::argmax(o.x, {.out = o.out}); },
        eigen::argmax},
    Job{"count", to_number<DType::i64>,
        [](const Operands& o) { return opx::count(o.x, opx::cond::greater(0.5), {.out = o.out}); },
        eigen::count},
    Job{"syrk", square_of_doubles, [](const Operands& o) { return opx::linalg::syrk(o.x); }, eigen::syrk,
        1e-12, 1. / 2},
    Job{"potrf", positive_definite, [](const Operands& o) { return opx::linalg::potrf(o.x, {.out = o.out}); },
        eigen::potrf, 1e-12, 1. / 6},
    Job{"add_transposed", two_squares,
        [](const Operands& o) { return opx::add(o.x, o.y.transpose(), {.out = o.out}); },
        eigen::add_transposed},
    Job{"sum_axis0", square_to_line<DType::f32>, sum_over<0>, eigen::sum_axis0, sums},
    Job{"sum_axis1", square_to_line<DType::f32>, sum_over<1>, eigen::sum_axis1, sums},
    Job{"argmax_axis0", square_to_line<DType::i64>,
        [](const Operands& o) { return opx::argmax(o.x, {.axes = {0}, .out = o.out}); }, eigen::argmax_axis0},
    Job{"var_axis0", square_to_line<DType::f32>,
        [](const Operands& o) { return opx::var(o.x, {.axes = {0}, .out = o.out}); }, eigen::var_axis0, sums},
    Job{"points_axis0", points<0>, sum_over<0>, eigen::points_axis0, drift},
    Job{"points_axis1", points<1>, sum_over<1>, eigen::points_axis1, rounding},
    Job{"rank_five", rank_five, sum_over<0, 2, 4>, eigen::rank_five, sums},
    Job{"arithmetic", two_vectors<DType::f32>, fused<arithmetic>, eigen::arithmetic, rounding},
    Job{"unfused arithmetic", two_vectors<DType::f32>, unfused<arithmetic>},
    Job{"activation", two_vectors<DType::f32>, fused<activation>, eigen::activation, rounding},
    Job{"unfused activation", two_vectors<DType::f32>, unfused<activation>},
    Job{"outliers", table, outliers, eigen::outliers},
    Job{"softmax", activations, [](const Operands& o) { return opx::softmax(o.x, {.axes = {1}}); },
        eigen::softmax, 1e-5},
    Job{"layer_norm", activations_and_weights, layer_norm, eigen::layer_norm, 1e-5},
    // Rounding gives a few points to another centre.
    Job{"k_means", points_and_centres, k_means_by_distances, eigen::k_means, 1e-2, 0, k_means_by_products},
    Job{"alternate", two_squares, alternate, nullptr, sums},
    Job{"sort", lines_to_sort<DType::f32>, sort},
    Job{"sort_rows", lines_to_sort<DType::f32, 256>, sort},
    Job{"argsort", lines_to_sort<DType::i64>, argsort},
    Job{"argsort_rows", lines_to_sort<DType::i64, 256>, argsort},
    Job{"top_k", lines_to_pick_from<1, 1000>, top_k},
    Job{"top_k_rows", lines_to_pick_from<32, 10>, top_k},
    Job{"scatter_add_rows", rows_to_scatter, scatter_add, nullptr, sums},
    Job{"scatter_add_few", elements_to_scatter<1000>, scatter_add, nullptr, sums},
    Job{"scatter_add_many", elements_to_scatter<1'000'000>, scatter_add, nullptr, sums},
};

}  // namespace

const Job& job_named(std::string_view name) {
  for (const std::span list : {std::span<const Job>(jobs), program_jobs()}) {
    for (const Job& job : list) {
      if (job.name == name) return job;
    }
  }
  throw std::invalid_argument("there is no job " + std::string(name));
}

}  // namespace bench
