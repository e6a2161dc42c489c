// These tests check the bytes, flops and orders that a profile gives for each op.

#include <map>
#include <set>

#include "support/checks.hpp"
#include "support/profile.hpp"
#include "support/sweep/sweep.hpp"

namespace opx_test {
namespace {

using Arrays = std::vector<Array>;

struct Profiled {
  Arrays results;
  Json report;
};

Profiled profiled(const std::string& op, const Arrays& operands, const opx::Attributes& options) {
  opx::profiler::reset();
  const opx::ModeScope recorded(Mode::operations);
  Arrays results = opx::execute(op, operands, options);
  return {std::move(results), profile()};
}

/// A broadcast axis adds nothing to read.
std::int64_t bytes_in(const Array& array) {
  auto bytes = static_cast<std::int64_t>(opx::test::width_of(array.dtype()));
  for (std::size_t axis = 0; axis < array.shape().size(); ++axis)
    bytes *=
        array.strides()[axis] == 0 ? std::min<std::int64_t>(array.shape()[axis], 1) : array.shape()[axis];
  return bytes;
}

std::int64_t bytes_of_all(const Arrays& operands, const opx::Attributes& options, const Arrays& results) {
  std::int64_t bytes = 0;
  for (const Arrays* const arrays : {&operands, &results}) {
    for (const Array& array : *arrays) bytes += bytes_in(array);
  }
  for (const auto& [name, option] : options) {
    const Array* const array = option.get_if<Array>();
    if (array != nullptr && array->has_value() && !name.starts_with("out")) bytes += bytes_in(*array);
    const opx::Scalar* const number = option.get_if<opx::Scalar>();
    if (name == "beta" && number != nullptr && opx::to_string(*number) != "0") bytes += bytes_in(results[0]);
  }
  return bytes;
}

struct BytesCase {
  std::string op;
  Arrays operands;
  opx::Attributes options;
  std::int64_t bytes;
};

/// The ops that don't touch all of their arrays, or whose function gives more than the op wrote.
std::vector<BytesCase> partial_ops() {
  const Array table = opx::ones({100, 100});
  const Array line = opx::arange(1000).astype(DType::f32);
  const Array two = opx::array<std::int64_t>({1, 7});
  const Array column = opx::zeros({100, 1}, {.dtype = DType::i64});
  return {{"take", {table, two}, {{"axis", 0}}, 16 + 2 * 800},
          {"take_along_axis", {table, column}, {{"axis", 1}}, 800 + 2 * 400},
          {"put_along_axis", {table, column}, {{"axis", 1}, {"values", 1}}, 800 + 2 * 400},
          {"scatter_add", {table, two}, {{"axis", 0}, {"values", 1}}, 16 + 2 * 800},
          {"check", {table}, {{"label", "table"}}, 40000},
          {"compress", {table}, {{"codec", "NOOP"}}, 2 * 40000},
          {"diag", {table}, {}, 2 * 400},
          {"trace", {table}, {}, 400 + 4},
          {"zeros_like", {table}, {}, 40000},
          {"ones_like", {table}, {}, 40000},
          // Each search takes ten steps.
          {"searchsorted", {line, opx::ones({2})}, {}, 2 * 10 * 4 + 8 + 16},
          {"linalg.sparse_dot", {opx::ones({2}), line, two}, {{"length", 1000}}, 8 + 8 + 16 + 4}};
}

using Figures = FreshSettings;

TEST_F(Figures, BytesAreThoseOfEachOpsArrays) {
  std::set<std::string> done;
  std::set<std::string> checked;
  for (const BytesCase& partial : partial_ops()) {
    done.insert(partial.op);
    expect_row(profiled(partial.op, partial.operands, partial.options).report.at("ops"),
               {{"name", partial.op}, {"bytes", partial.bytes}});
  }
  for (const opx::test::Reference& reference : opx::test::all_references()) {
    if (done.contains(reference.op)) continue;
    const DType dtype = reference.takes.has(DType::f32) ? DType::f32 : reference.takes.members().back();
    opx::test::Trial trial(reference.op, dtype);
    int calls = 0;
    trial.executor = [&](const Arrays& operands, const opx::Attributes& options) {
      if (++calls > 3) return opx::execute(reference.op, operands, options);
      const auto [results, report] = profiled(reference.op, operands, options);
      // An encoder also returns its count, which is a number and no array that it wrote.
      const std::int64_t count_bytes = reference.op.starts_with("encode_") ? 8 : 0;
      EXPECT_EQ(total(rows_like(report.at("ops"), {{"name", reference.op}}), "bytes"),
                bytes_of_all(operands, options, results) - count_bytes)
          << reference.op << ", call " << calls;
      return results;
    };
    trial.conduct(reference.check, true);
    if (calls > 0) checked.insert(reference.op);
  }
  for (const opx::test::Reference& reference : opx::test::all_references())
    EXPECT_TRUE(done.contains(reference.op) || checked.contains(reference.op)) << reference.op;
}

TEST_F(Figures, BytesCountEveryJoinedArrayAndABroadcastOneOnce) {
  const Array row = opx::ones({10});
  expect_row(profiled("stack", Arrays(5, row), {}).report.at("ops"), {{"bytes", 2 * 5 * 40}});
  expect_row(profiled("exp", {row.broadcast_to({7, 10})}, {}).report.at("ops"), {{"bytes", 40 + 7 * 40}});
}

struct FlopsCase {
  std::string op;
  std::vector<Dims> shapes;
  /// This is the textbook's count for real numbers.
  std::int64_t flops;
  bool takes_batch = false;
  opx::Attributes options{};
};

std::vector<FlopsCase> counted_ops() {
  constexpr std::int64_t n = 6;
  constexpr std::int64_t k = 4;
  constexpr std::int64_t lu = 2 * n * n * n / 3;
  const Dims square{n, n};
  const Dims tall{n, k};
  const Dims vector{n};
  return {{"linalg.asum", {vector}, n},
          {"linalg.axpy", {vector, vector}, 2 * n},
          {"linalg.dot", {vector, vector}, 2 * n},
          {"linalg.dotc", {vector, vector}, 2 * n},
          {"linalg.nrm2", {vector}, 2 * n},
          {"linalg.rot", {vector, vector}, 6 * n},
          {"linalg.scal", {vector}, n},
          {"linalg.gemv", {tall, {k}}, 2 * n * k},
          {"linalg.symv", {square, vector}, 2 * n * n},
          {"linalg.trsv", {square, vector}, n * n},
          {"linalg.ger", {vector, {k}, tall}, 2 * n * k},
          {"linalg.gerc", {vector, {k}, tall}, 2 * n * k},
          {"linalg.geru", {vector, {k}, tall}, 2 * n * k},
          {"linalg.gemm", {tall, {k, 3}}, 2 * n * k * 3, true},
          {"linalg.tensordot", {tall, tall}, 2 * n * k},
          {"linalg.symm", {square, tall}, 2 * n * n * k},
          {"linalg.syrk", {tall}, n * (n + 1) * k},
          {"linalg.herk", {tall}, n * (n + 1) * k},
          {"linalg.syr2k", {tall, tall}, 2 * n * (n + 1) * k},
          {"linalg.trmm", {square, tall}, n * n * k},
          {"linalg.trsm", {square, tall}, n * n * k, true},
          {"linalg.trsm", {square, {k, n}}, n * n * k, true, {{"side", "right"}}},
          {"linalg.potrf", {square}, n * n * n / 3, true},
          {"linalg.potrs", {square, tall}, 2 * n * n * k, true},
          {"linalg.getrf", {{n, 3}}, n * 3 * 3 - 3 * 3 * 3 / 3, true},
          {"linalg.geqrf", {{n, 3}}, 2 * (2 * n * 3 * 3 - 2 * 3 * 3 * 3 / 3), true},
          {"linalg.det", {square}, lu, true},
          {"linalg.slogdet", {square}, lu, true},
          {"linalg.solve", {square, tall}, lu + 2 * n * n * k, true},
          {"linalg.inverse", {square}, lu + 2 * n * n * n, true},
          {"linalg.rcond", {square}, lu + 2 * n * n * n, true}};
}

/// Returns a matrix that every routine takes, or a batch of them, each in that order.
Array regular_operand(const Dims& shape, DType dtype, Order order, bool is_batch) {
  if (shape.size() == 1) return opx::ones(shape, {.dtype = dtype});
  const Array matrix =
      opx::eye(6, {.dtype = dtype}).slice(0, {.stop = shape[0]}).slice(1, {.stop = shape[1]});
  if (!is_batch) return matrix.copy(order);
  const Array batch = matrix.broadcast_to({2, shape[0], shape[1]});
  return order == Order::c ? batch.copy() : batch.swapaxes(1, 2).copy().swapaxes(1, 2);
}

TEST_F(Figures, FlopsAreTheTextbooksAndOrdersTheOperands) {
  // getrs has potrs's count. The rest have none, since they iterate or do no arithmetic.
  std::set<std::string> covered{"getrs", "gesvd",       "syev",        "heev",         "lstsq",
                                "pinv",  "matrix_rank", "matrix_norm", "matrix_power", "cross",
                                "iamax", "iamin",       "swap"};
  std::map<std::string, bool> takes_reals;
  for (const opx::OpInfo& op : opx::ops())
    takes_reals[op.name] = std::ranges::count(op.dtypes, DType::f64) > 0;
  for (const FlopsCase& counted : counted_ops()) {
    covered.insert(counted.op.substr(std::string("linalg.").size()));
    const DType dtype = takes_reals.at(counted.op) ? DType::f64 : DType::c128;
    for (const bool is_batch : {false, counted.takes_batch}) {
      for (std::size_t in_f_order = 0; in_f_order < counted.shapes.size(); ++in_f_order) {
        Arrays operands;
        std::string orders;
        for (const Dims& shape : counted.shapes) {
          const bool is_f = operands.size() == in_f_order && shape.size() == 2;
          operands.push_back(regular_operand(shape, dtype, is_f ? Order::f : Order::c, is_batch));
          orders += (orders.empty() ? "" : " x ") + std::string(is_f ? "F" : "C");
        }
        const Json row = profiled(counted.op, operands, counted.options).report.at("blas").at(0);
        EXPECT_EQ(row.at("flops"), counted.flops * (is_batch ? 2 : 1) * (dtype == DType::c128 ? 4 : 1))
            << row;
        EXPECT_THAT(row.at("orders").get<std::string>(), testing::StartsWith(orders)) << row;
      }
    }
  }
  for (const opx::OpInfo& op : opx::ops()) {
    if (op.op_class != "linalg" || op.name.find("sparse") != std::string::npos ||
        op.name == "linalg.to_dense")
      continue;
    EXPECT_TRUE(covered.contains(op.name.substr(std::string("linalg.").size()))) << op.name << " has no case";
  }
}

TEST_F(Figures, ALayerCountsAsTheProductsThatItStandsFor) {
  const Array x = opx::ones({2, 3, 4});
  expect_row(profiled("linear", {x, opx::ones({5, 4})}, {}).report.at("blas"),
             {{"orders", "C x F x C"}, {"flops", 2 * 6 * 5 * 4}});
  // The three queries see 1, 2 and 3 keys.
  expect_row(profiled("attention", {x, x, x}, {{"causal", true}}).report.at("blas"),
             {{"orders", "C x F x C"}, {"flops", 2 * 6 * 2 * (4 + 4)}});
}

}  // namespace
}  // namespace opx_test
