#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <unsupported/Eigen/SpecialFunctions>

#include "eigen_calls.hpp"

namespace sweep::eigen {
namespace {

using Eigen::Dynamic;
using Eigen::Index;
template <class T>
using Line = Eigen::Array<T, 1, Dynamic>;
template <class T>
using Table = Eigen::Array<T, Dynamic, Dynamic, Eigen::RowMajor>;

template <class T>
Eigen::Map<Line<T>> row(const Matrices& x, Index i = 0) {
  return {static_cast<T*>(x.data) + i * x.columns, x.columns};
}

template <class T>
Eigen::Map<Line<T>> out_row(const Arguments& a, Index i = 0) {
  return {static_cast<T*>(a.out) + i * a.x.columns, a.x.columns};
}

template <class Expression>
void write_row(const Arguments& a, Index i, const Expression& values) {
  out_row<typename Expression::Scalar>(a, i) = values;
}

// Each of these adapts a function of rows to a layout. Eigen's own rowwise() and colwise() are slower.

template <class T, class F>
Call unary(F /*function*/) {
  return [](const Arguments& a) { write_row(a, 0, F()(row<T>(a.x))); };
}

template <class T, class F>
Call with_row(F /*function*/) {
  return [](const Arguments& a) {
    for (Index i = 0; i < a.x.rows; ++i) write_row(a, i, F()(row<T>(a.x, i), row<T>(a.y)));
  };
}

template <class T, class F>
Call with_column(F /*function*/) {
  return [](const Arguments& a) {
    for (Index i = 0; i < a.x.rows; ++i) write_row(a, i, F()(row<T>(a.x, i), row<T>(a.y, i)[0]));
  };
}

template <class T, class F>
Call with_transposed(F /*function*/) {
  return [](const Arguments& a) {
    Table<T>::Map(static_cast<T*>(a.out), a.x.rows, a.x.columns) =
        F()(Table<T>::Map(static_cast<T*>(a.x.data), a.x.rows, a.x.columns),
            Table<T>::Map(static_cast<T*>(a.y.data), a.x.columns, a.x.rows).transpose());
  };
}

template <class T, class F>
Call stepped(F /*function*/) {
  return [](const Arguments& a) {
    const Eigen::InnerStride<> step(2);
    using View = Eigen::Map<Line<T>, 0, Eigen::InnerStride<>>;
    write_row(a, 0,
              F()(View(static_cast<T*>(a.x.data), a.x.columns, step),
                  View(static_cast<T*>(a.y.data), a.y.columns, step)));
  };
}

template <class T, class F>
void add_arithmetic(Calls& calls, const std::string& op, F function) {
  calls[op + ": contiguous"] = calls[op + ": row"] = with_row<T>(function);
  calls[op + ": column"] = with_column<T>(function);
  calls[op + ": transposed"] = with_transposed<T>(function);
  calls[op + ": stepped"] = stepped<T>(function);
}

template <class T, class F>
void add_row_reduction(Calls& calls, const std::string& op, F /*function*/) {
  calls[op + ": contiguous"] = calls[op + ": axis 1"] = [](const Arguments& a) {
    using Result = decltype(F()(row<T>(a.x)));
    for (Index i = 0; i < a.x.rows; ++i) static_cast<Result*>(a.out)[i] = F()(row<T>(a.x, i));
  };
}

template <class T, class F>
void add_distance(Calls& calls, const std::string& op, F /*function*/) {
  calls[op + ": axis 1"] = [](const Arguments& a) {
    for (Index i = 0; i < a.x.rows; ++i) static_cast<T*>(a.out)[i] = F()(row<T>(a.x, i), row<T>(a.y, i));
  };
}

template <class T, class F>
void fold_rows(const Arguments& a) {
  auto totals = out_row<T>(a);
  totals = row<T>(a.x);
  for (Index i = 1; i < a.x.rows; ++i) totals = F()(totals, row<T>(a.x, i));
}

constexpr auto plus = [](const auto& x, const auto& y) { return x + y; };
constexpr auto larger = [](const auto& x, const auto& y) { return x.max(y); };
constexpr auto smaller = [](const auto& x, const auto& y) { return x.min(y); };

template <class T>
void mean_of_rows(const Arguments& a) {
  fold_rows<T, decltype(plus)>(a);
  out_row<T>(a) /= static_cast<T>(a.x.rows);
}

template <class T>
void variance_of_rows(const Arguments& a) {
  mean_of_rows<T>(a);
  auto squares = out_row<T>(a);
  const Line<T> mean = squares;
  squares.setZero();
  for (Index i = 0; i < a.x.rows; ++i) squares += (row<T>(a.x, i) - mean).square();
  squares /= static_cast<T>(a.x.rows - 1);
}

template <class T>
void softmax(const Arguments& a) {
  for (Index i = 0; i < a.x.rows; ++i) {
    auto z = out_row<T>(a, i);
    z = (row<T>(a.x, i) - row<T>(a.x, i).maxCoeff()).exp();
    z *= 1 / z.sum();
  }
}

template <class T>
T log_sum_exp(const Eigen::Map<Line<T>>& x) {
  const T greatest = x.maxCoeff();
  return greatest + std::log((x - greatest).exp().sum());
}

template <class T>
void log_softmax(const Arguments& a) {
  for (Index i = 0; i < a.x.rows; ++i) write_row(a, i, row<T>(a.x, i) - log_sum_exp<T>(row<T>(a.x, i)));
}

template <class T>
void layer_norm(const Arguments& a) {
  for (Index i = 0; i < a.x.rows; ++i) {
    const auto x = row<T>(a.x, i);
    const T mean = x.mean();
    const T scale = 1 / std::sqrt((x - mean).square().mean() + T(1e-5));
    write_row(a, i, (x - mean) * scale * row<T>(a.y) + row<T>(a.z));
  }
}

template <class T>
void rms_norm(const Arguments& a) {
  for (Index i = 0; i < a.x.rows; ++i) {
    const auto x = row<T>(a.x, i);
    write_row(a, i, x * (1 / std::sqrt(x.square().mean() + T(1e-5))) * row<T>(a.y));
  }
}

template <class T>
Calls elementwise_calls() {
  using X = const Eigen::Map<Line<T>>&;
  Calls calls{
      {"abs: contiguous", unary<T>([](X x) { return x.abs(); })},
      {"cos: contiguous", unary<T>([](X x) { return x.cos(); })},
      {"erf: contiguous", unary<T>([](X x) { return x.erf(); })},
      {"exp: contiguous", unary<T>([](X x) { return x.exp(); })},
      {"expm1: contiguous", unary<T>([](X x) { return x.expm1(); })},
      {"floor: contiguous", unary<T>([](X x) { return x.floor(); })},
      {"gelu: contiguous", unary<T>([](X x) { return x * T(0.5) * (1 + (x * T(M_SQRT1_2)).erf()); })},
      {"log: contiguous", unary<T>([](X x) { return x.log(); })},
      {"log1p: contiguous", unary<T>([](X x) { return x.log1p(); })},
      {"negative: contiguous", unary<T>([](X x) { return -x; })},
      {"reciprocal: contiguous", unary<T>([](X x) { return x.inverse(); })},
      {"relu: contiguous", unary<T>([](X x) { return x.max(T(0)); })},
      {"rsqrt: contiguous", unary<T>([](X x) { return x.rsqrt(); })},
      {"sigmoid: contiguous", unary<T>([](X x) { return x.logistic(); })},
      {"sin: contiguous", unary<T>([](X x) { return x.sin(); })},
      {"sqrt: contiguous", unary<T>([](X x) { return x.sqrt(); })},
      {"square: contiguous", unary<T>([](X x) { return x.square(); })},
      {"swish: contiguous", unary<T>([](X x) { return x * x.logistic(); })},
      {"tanh: contiguous", unary<T>([](X x) { return x.tanh(); })},
      {"add, by a number: contiguous", unary<T>([](X x) { return x + T(0.7); })},
      {"multiply, by a number: contiguous", unary<T>([](X x) { return x * T(0.7); })},
      {"greater, by a number: contiguous", unary<T>([](X x) { return x > T(0.7); })},
      {"less: contiguous", with_row<T>([](X x, X y) { return x < y; })},
      {"maximum: contiguous", with_row<T>(larger)},
      {"power: contiguous", with_row<T>([](X x, X y) { return x.pow(y); })},
  };
  add_arithmetic<T>(calls, "add", plus);
  add_arithmetic<T>(calls, "multiply", [](const auto& x, const auto& y) { return x * y; });
  add_arithmetic<T>(calls, "divide", [](const auto& x, const auto& y) { return x / y; });
  return calls;
}

}  // namespace

template <class T>
Calls array_calls() {
  using X = const Eigen::Map<Line<T>>&;
  Calls calls = elementwise_calls<T>();
  calls.insert({{"sum: axis 0", fold_rows<T, decltype(plus)>},
                {"max: axis 0", fold_rows<T, decltype(larger)>},
                {"min: axis 0", fold_rows<T, decltype(smaller)>},
                {"mean: axis 0", mean_of_rows<T>},
                {"var: axis 0", variance_of_rows<T>},
                {"softmax: axis 1", softmax<T>},
                {"log_softmax: axis 1", log_softmax<T>},
                {"layer_norm: axis 1", layer_norm<T>},
                {"rms_norm: axis 1", rms_norm<T>}});
  add_row_reduction<T>(calls, "sum", [](X x) { return x.sum(); });
  add_row_reduction<T>(calls, "mean", [](X x) { return x.mean(); });
  add_row_reduction<T>(calls, "max", [](X x) { return x.maxCoeff(); });
  add_row_reduction<T>(calls, "min", [](X x) { return x.minCoeff(); });
  add_row_reduction<T>(calls, "norm2", [](X x) { return std::sqrt(x.square().sum()); });
  add_row_reduction<T>(calls, "var", [](X x) { return (x - x.mean()).square().sum() / T(x.size() - 1); });
  add_row_reduction<T>(calls, "logsumexp", [](X x) { return log_sum_exp<T>(x); });
  // maxCoeff is vectorised only if it isn't asked for the index.
  add_row_reduction<T>(calls, "argmax", [](X x) -> Index {
    return std::find(x.data(), x.data() + x.size(), x.maxCoeff()) - x.data();
  });
  add_distance<T>(calls, "dot", [](X x, X y) { return (x * y).sum(); });
  add_distance<T>(calls, "euclidean_distance", [](X x, X y) { return std::sqrt((x - y).square().sum()); });
  add_distance<T>(calls, "manhattan_distance", [](X x, X y) { return (x - y).abs().sum(); });
  add_distance<T>(calls, "cosine_similarity",
                  [](X x, X y) { return (x * y).sum() / std::sqrt(x.square().sum() * y.square().sum()); });
  return calls;
}

template Calls array_calls<float>();
template Calls array_calls<double>();

}  // namespace sweep::eigen
