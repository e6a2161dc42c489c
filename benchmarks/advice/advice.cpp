// Profiles programs that each have one fault, follows the report's advice, and sets the gain against the
// price.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <functional>
#include <memory>
#include <numbers>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>
#include <opx/opx.hpp>

#include "../../examples/kalman.hpp"

namespace {

using opx::Array;
using opx::linalg::gemm;
using Json = nlohmann::json;
using Program = std::function<void()>;

struct Fault {
  Program as_written;
  /// It makes any copy that the advice asks for.
  Program mended;
};

struct Case {
  const char* name;
  /// A part of the advice that `mended` follows. It is empty for single elements, whose rows have none.
  const char* advice;
  Fault (*make)();
};

Program repeated(int times, Program step) {
  return [times, step = std::move(step)] {
    for (int i = 0; i < times; ++i) step();
  };
}

Fault transposed_operand() {
  const Array field = opx::zeros({1024, 1024});
  const Array turned = opx::uniform({1024, 1024}).transpose();
  const auto accumulate = [=](const Array& y) { repeated(60, [&] { field += y; })(); };
  return {[=] { accumulate(turned); }, [=] { accumulate(turned.copy()); }};
}

Fault inherited_order() {
  const Array field = opx::uniform({768, 768});
  const Array source = opx::uniform({768, 768}, {.order = opx::Order::f});
  const auto blend = [=](const Array& y) { repeated(100, [&] { return field * 0.9 + y * 0.1; })(); };
  return {[=] { blend(source); }, [=] { blend(source.copy()); }};
}

Fault stepped_operand() {
  const Array stepped = opx::uniform({1 << 17}).slice(0, {.step = 2});
  const auto total = [](const Array& x) { repeated(1000, [&] { opx::sum(x); })(); };
  return {[=] { total(stepped); }, [=] { total(stepped.copy()); }};
}

Fault transposed_out() {
  const Array x = opx::uniform({512, 512});
  const auto fill = [=](opx::Order order) {
    const Array out = opx::empty(x.shape(), {.order = order});
    repeated(200, [&] { opx::add(x, x, {.out = out}); })();
  };
  return {[=] { fill(opx::Order::f); }, [=] { fill(opx::Order::c); }};
}

Fault weights_the_other_way() {
  std::vector<Array> weights(12);
  for (Array& weight : weights) weight = opx::uniform({512, 512}, {.order = opx::Order::f});
  const Array x = opx::uniform({6, 512});
  const auto layers = [=](const std::vector<Array>& all) {
    repeated(100, [&] {
      for (const Array& weight : all) opx::linear(x, weight);
    })();
  };
  return {[=] { layers(weights); },
          [=] {
            std::vector<Array> copies = weights;
            for (Array& weight : copies) weight = weight.copy();
            layers(copies);
          }};
}

Fault filters_one_by_one() {
  const example::Motion motion;
  const Array noise = opx::uniform({256, 1, 1}, {.low = 0.5});
  const Array measurements = opx::normal({100, 256, 3, 1});
  return {[=] {
            for (int i = 0; i < 256; ++i) example::kalman_filter(motion, measurements.select(1, i), noise[i]);
          },
          [=] { example::kalman_filter(motion, measurements, noise); }};
}

Fault unfused_chain() {
  const Array x = opx::uniform({1024, 1024});
  const Array y = opx::uniform({1024, 1024});
  const auto formula = [](const Array& a, const Array& b) { return opx::sum(opx::abs(a * b - 1) * a); };
  const auto fused = opx::fuse(formula);
  return {repeated(30, [=] { formula(x, y); }), repeated(30, [=] { fused(x, y); })};
}

Fault plain_layer_norm() {
  const Array x = opx::normal({512, 384});
  const Array gain = opx::uniform({384});
  const Array bias = opx::uniform({384});
  const auto plain = [=] {
    const Array mean = opx::mean(x, {.axes = {-1}, .keep_dims = true});
    const Array variance = opx::var(x, {.axes = {-1}, .keep_dims = true, .ddof = 0});
    return (x - mean) / opx::sqrt(variance + 1e-5) * gain + bias;
  };
  return {repeated(100, plain), repeated(100, [=] { opx::layer_norm(x, {.gain = gain, .bias = bias}); })};
}

Fault plain_gelu() {
  const Array x = opx::normal({256, 1536});
  return {repeated(40, [=] { return x * 0.5 * (1 + opx::erf(x * (1 / std::numbers::sqrt2))); }),
          repeated(40, [=] { opx::gelu(x); })};
}

Fault plain_linear() {
  const Array x = opx::normal({2048, 64});
  const Array weight = opx::normal({64, 512});
  const Array bias = opx::normal({512});
  return {repeated(30, [=] { return gemm(x, weight) + bias; }),
          repeated(30, [=] { opx::linear(x, weight.transpose(), {.bias = bias}); })};
}

Fault plain_attention() {
  const Array q = opx::normal({12, 256, 32});
  const Array k = opx::normal(q.shape());
  const Array v = opx::normal(q.shape());
  const Array mask = opx::zeros({256});
  return {
      repeated(
          15,
          [=] { gemm(opx::softmax(gemm(q, k.swapaxes(1, 2)) / std::sqrt(32.0) + mask, {.axes = {-1}}), v); }),
      repeated(15, [=] { opx::attention(q, k, v, {.mask = mask}); })};
}

Fault single_elements() {
  const Array x = opx::uniform({512, 512});
  const auto total = std::make_shared<double>();
  return {[=] {
            for (int i = 0; i < 512; ++i) {
              for (int j = 0; j < 512; ++j) *total += x.at<float>({i, j});
            }
          },
          [=] {
            for (const float value : x.to_vector<float>()) *total += value;
          }};
}

enum class Mend { nothing, linear, layer_norm, layout, fuse };

/// A block of a model with four faults. Each has other ops around it, which take the caches and the pool.
class Block {
 public:
  void run(Mend mend) const {
    const Array turned = mend == Mend::layout ? offsets_.transpose().copy() : offsets_.transpose();
    for (int step = 0; step < 15; ++step) {
      Array h = dense(x_, up_, up_bias_, mend);
      h = mend == Mend::layer_norm ? opx::layer_norm(h) : norm(h);
      h += turned;
      h = mend == Mend::fuse ? fused_gate_(h, offsets_) : gate(h, offsets_);
      h = dense(h, down_, down_bias_, mend);
    }
  }

 private:
  static Array dense(const Array& x, const Array& weight, const Array& bias, Mend mend) {
    return mend == Mend::linear ? opx::linear(x, weight.transpose(), {.bias = bias}) : gemm(x, weight) + bias;
  }
  static Array norm(const Array& x) {
    const Array centred = x - opx::mean(x, {.axes = {-1}, .keep_dims = true});
    return centred / opx::sqrt(opx::mean(centred * centred, {.axes = {-1}, .keep_dims = true}) + 1e-5);
  }
  static Array gate(const Array& a, const Array& b) { return opx::tanh(a * 0.5 + b) * a + 1; }

  Array x_ = opx::normal({512, 128});
  Array up_ = opx::normal({128, 512});
  Array up_bias_ = opx::normal({512});
  Array down_ = opx::normal({512, 128});
  Array down_bias_ = opx::normal({128});
  Array offsets_ = opx::normal({512, 512});
  std::function<Array(const Array&, const Array&)> fused_gate_ =
      opx::fuse([](const Array& a, const Array& b) { return gate(a, b); });
};

template <Mend mend>
Fault in_a_model() {
  const Block block;
  return {[=] { block.run(Mend::nothing); }, [=] { block.run(mend); }};
}

Fault particles_one_by_one() {
  const Array starts = opx::normal({1024, 4, 4});
  const Array turn = opx::normal({4, 4}) * 0.1;
  const auto move = [=](Array p) {
    for (int step = 0; step < 20; ++step) p = gemm(turn, p) * 0.9 + p;
  };
  return {[=] {
            for (int i = 0; i < 1024; ++i) move(starts[i]);
          },
          [=] {
            for (int i = 0; i < 1024; i += 256) move(starts.slice(0, {.start = i, .stop = i + 256}));
          }};
}

constexpr std::array cases{Case{"transposed operand", "`y.copy()` once", transposed_operand},
                           Case{"inherited order", "computed from in C order", inherited_order},
                           Case{"stepped operand", "`x.copy()` once", stepped_operand},
                           Case{"transposed out", "make it in C order", transposed_out},
                           Case{"weights the other way", "`weight.copy()` once", weights_the_other_way},
                           Case{"tiny calls", "one batch", filters_one_by_one},
                           Case{"unfused chain", "`opx::fuse`", unfused_chain},
                           Case{"plain layer_norm", "`layer_norm(", plain_layer_norm},
                           Case{"plain gelu", "`gelu(", plain_gelu},
                           Case{"plain linear", "`linear(", plain_linear},
                           Case{"plain attention", "`attention(", plain_attention},
                           Case{"tiny products", "one batch", particles_one_by_one},
                           Case{"single elements", "", single_elements},
                           Case{"model: linear", "`linear(", in_a_model<Mend::linear>},
                           Case{"model: layer_norm", "`layer_norm(", in_a_model<Mend::layer_norm>},
                           Case{"model: layout", "`y.copy()` once", in_a_model<Mend::layout>},
                           Case{"model: fuse", "`opx::fuse`", in_a_model<Mend::fuse>}};

double cpu_ms(const Program& program) {
  const std::clock_t start = std::clock();
  program();
  return 1e3 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

/// Returns the price of the advice, which is 0 if the report doesn't give it.
double price_ms(const Program& program, const std::string& advice) {
  const opx::ModeScope recorded(opx::Mode::operations);
  opx::profiler::reset();
  program();
  const Json report = Json::parse(opx::profiler::report().json());
  double ns = 0;
  for (const char* const list : {"sites", "rewrites", "element_access"}) {
    for (const Json& row : report.at(list))
      ns += row.value("advice", "").find(advice) != std::string::npos ? row.value("lost_ns", 0.0) : 0;
  }
  return ns / 1e6;
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// Pairs of runs of a program as it was written and as it was mended.
struct Pairs {
  std::vector<double> times;
  std::vector<double> gains;

  void add(const Fault& fault) {
    const bool mended_first = times.size() % 2 == 0;
    const double first = cpu_ms(mended_first ? fault.mended : fault.as_written);
    const double second = cpu_ms(mended_first ? fault.as_written : fault.mended);
    times.push_back(mended_first ? second : first);
    gains.push_back(mended_first ? second - first : first - second);
  }

  /// Whether the sign test's 95% interval of the median gain is within a tenth of it on each side.
  [[nodiscard]] bool are_precise() const {
    std::vector<double> sorted = gains;
    std::ranges::sort(sorted);
    const std::size_t middle = sorted.size() / 2;
    const auto margin = static_cast<std::size_t>(std::sqrt(static_cast<double>(sorted.size())));
    return sorted.size() >= 20 && sorted[middle + margin] - sorted[middle - margin] <= 0.2 * sorted[middle];
  }
};

/// Returns whether the case meets the target. Without advice, it does so if there is nothing to gain.
bool measure(const Case& each) {
  constexpr int rounds = 5;
  const Fault fault = each.make();
  std::vector<double> prices;
  Pairs pairs;
  for (int round = 0; round < rounds; ++round) {
    prices.push_back(price_ms(fault.as_written, each.advice));
    // A report empties the pool, and these runs fill it again.
    fault.mended();
    fault.as_written();
    for (int pair = 0; pair < 4; ++pair) pairs.add(fault);
  }
  // A gain may be a few percent of its program.
  while (pairs.gains.size() < 150 && !pairs.are_precise()) pairs.add(fault);
  const double price = median_of(prices);
  const double time = median_of(pairs.times);
  const double gain = median_of(pairs.gains);
  const bool is_met = price > 0 ? std::abs(gain - price) <= 0.3 * price : gain < 0.05 * time;
  fmt::print("| {} | {:.1f} | {:.2f} | {:.2f} | {} |{}\n", each.name, time, price, gain,
             price > 0 ? fmt::format("{:.2f}", gain / price) : "no advice", is_met ? "" : " missed");
  return is_met;
}

}  // namespace

int main(int argc, char** argv) try {
  opx::set_threads(1);
  fmt::print("| fault | program, ms | price, ms | gain, ms | gain / price |\n|---|---|---|---|---|\n");
  bool are_met = true;
  for (const Case& each : cases) {
    if (argc < 2 || std::string(each.name).find(argv[1]) != std::string::npos)
      are_met = measure(each) && are_met;
  }
  return are_met ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "opx_advice_bench: {}\n", error.what());
  return 2;
}
