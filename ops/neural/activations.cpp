// Activations and losses: their rows of the op table, and their public functions.

#include "opx/neural.hpp"

#include "ops/elementwise_op.hpp"

namespace opx {

template <>
inline constexpr std::array parameters_of<CutoffOptions>{
    Parameter<CutoffOptions>{"cutoff", &CutoffOptions::cutoff}};
template <>
inline constexpr std::array parameters_of<LeakyReluOptions>{
    Parameter<LeakyReluOptions>{"alpha", &LeakyReluOptions::alpha}};
template <>
inline constexpr std::array parameters_of<EluOptions>{Parameter<EluOptions>{"alpha", &EluOptions::alpha}};

namespace {

constexpr std::array neural_rows{
    elementwise<formulas::Sigmoid>({.name = "sigmoid", .nd4j = "Sigmoid", .summary = "1 / (1 + exp(-x))"}),
    elementwise<formulas::LogSigmoid>(
        {.name = "log_sigmoid", .nd4j = "LogSigmoid", .summary = "log(sigmoid(x))"}),
    elementwise<formulas::HardSigmoid>(
        {.name = "hard_sigmoid", .nd4j = "HardSigmoid", .summary = "0.2 * x + 0.5, clipped to [0, 1]"}),
    elementwise<formulas::Softplus>({.name = "softplus", .nd4j = "SoftPlus", .summary = "log(1 + exp(x))"}),
    elementwise<formulas::Softsign>({.name = "softsign", .nd4j = "SoftSign", .summary = "x / (1 + abs(x))"}),
    elementwise<formulas::Swish>({.name = "swish", .nd4j = "Swish", .summary = "x * sigmoid(x)"}),
    elementwise<formulas::Mish>({.name = "mish", .nd4j = "Mish", .summary = "x * tanh(softplus(x))"}),
    elementwise<formulas::Gelu>({.name = "gelu", .nd4j = "GELU", .summary = "x * sigmoid(1.702 * x)"}),
    elementwise<formulas::PreciseGelu>(
        {.name = "precise_gelu",
         .nd4j = "PreciseGELU",
         .summary = "x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)))"}),
    elementwise<formulas::HardTanh>(
        {.name = "hard_tanh", .nd4j = "HardTanh", .summary = "x clipped to [-1, 1]"}),
    elementwise<formulas::RectifiedTanh>(
        {.name = "rectified_tanh", .nd4j = "RectifiedTanh", .summary = "maximum(0, tanh(x))"}),
    elementwise<formulas::RationalTanh>({.name = "rational_tanh",
                                         .nd4j = "RationalTanh",
                                         .summary = "A rational approximation of 1.7159 * tanh(2 * x / 3)"}),
    elementwise<formulas::Relu, CutoffOptions>(
        {.name = "relu", .nd4j = "RELU", .summary = "maximum(x, cutoff)"}),
    elementwise<formulas::Relu6, CutoffOptions>(
        {.name = "relu6", .nd4j = "RELU6", .summary = "minimum(maximum(x, cutoff), 6)"}),
    elementwise<formulas::Step, CutoffOptions>(
        {.name = "step", .nd4j = "Step", .summary = "1 where x is above cutoff, else 0"}),
    elementwise<formulas::LeakyRelu, LeakyReluOptions>(
        {.name = "leaky_relu", .nd4j = "LeakyRELU", .summary = "x, or alpha * x below 0"}),
    elementwise<formulas::Elu, EluOptions>(
        {.name = "elu", .nd4j = "ELU", .summary = "x, or alpha * expm1(x) below 0"}),
    elementwise<formulas::Selu>(
        {.name = "selu", .nd4j = "SELU", .summary = "1.0507 * elu(x), with an alpha of 1.6733"}),
    elementwise<formulas::StabilizeHalf>({.name = "stabilize_fp16",
                                          .nd4j = "StabilizeFP16",
                                          .summary = "x, or the least positive f16 where x <= 0"}),
    elementwise<formulas::Stabilize>({.name = "stabilize",
                                      .operands = {"x", "k"},
                                      .nd4j = "Stabilize",
                                      .summary = "x, limited so that abs(k * x) is at most 3.793"}),
    elementwise<formulas::SmoothLabel>({.name = "sxe_logits_smoother",
                                        .operands = {"x", "s"},
                                        .nd4j = "SXELogitsSmoother",
                                        .summary = "x * (1 - s) + s / 2"}),
    elementwise<formulas::LogPoissonLoss>(
        {.name = "log_poisson_loss", .nd4j = "LogPoissonLoss", .summary = "exp(y) - x * y"}),
    elementwise<formulas::FullLogPoissonLoss>(
        {.name = "log_poisson_loss_full",
         .nd4j = "LogPoissonLossFull",
         .summary = "log_poisson_loss + x * log(x) - x + log(2 * pi * x) / 2"}),
    elementwise<formulas::ScaledTanh>({.name = "scaled_tanh",
                                       .operands = {"x", "a", "b"},
                                       .nd4j = "ScaledTanh",
                                       .summary = "a * tanh(b * x)"}),
    elementwise<formulas::SetRange>(
        {.name = "set_range",
         .operands = {"x", "low", "high"},
         .nd4j = "SetRange",
         .summary = "x within [low, high], else floor(x * (high - low)) + low, of sigmoid(x) for [0, 1]"}),
};

const OpFamily neural_family(neural_rows);

}  // namespace

Array sigmoid(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(neural_rows, "sigmoid"), options, site, x);
}

Array log_sigmoid(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(neural_rows, "log_sigmoid"), options, site, x);
}

Array hard_sigmoid(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(neural_rows, "hard_sigmoid"), options, site, x);
}

Array softplus(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(neural_rows, "softplus"), options, site, x);
}

Array softsign(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(neural_rows, "softsign"), options, site, x);
}

Array swish(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(neural_rows, "swish"), options, site, x);
}

Array mish(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(neural_rows, "mish"), options, site, x);
}

Array gelu(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(neural_rows, "gelu"), options, site, x);
}

Array precise_gelu(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(neural_rows, "precise_gelu"), options, site, x);
}

Array hard_tanh(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(neural_rows, "hard_tanh"), options, site, x);
}

Array rectified_tanh(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(neural_rows, "rectified_tanh"), options, site, x);
}

Array rational_tanh(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(neural_rows, "rational_tanh"), options, site, x);
}

Array relu(const Array& x, const CutoffOptions& options, Site site) {
  return run_elementwise(row(neural_rows, "relu"), options, site, x);
}

Array relu6(const Array& x, const CutoffOptions& options, Site site) {
  return run_elementwise(row(neural_rows, "relu6"), options, site, x);
}

Array step(const Array& x, const CutoffOptions& options, Site site) {
  return run_elementwise(row(neural_rows, "step"), options, site, x);
}

Array leaky_relu(const Array& x, const LeakyReluOptions& options, Site site) {
  return run_elementwise(row(neural_rows, "leaky_relu"), options, site, x);
}

Array elu(const Array& x, const EluOptions& options, Site site) {
  return run_elementwise(row(neural_rows, "elu"), options, site, x);
}

Array selu(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(neural_rows, "selu"), options, site, x);
}

Array stabilize_fp16(const Array& x, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(neural_rows, "stabilize_fp16"), options, site, x);
}

Array stabilize(const Argument& x, const Argument& k, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(neural_rows, "stabilize"), options, site, x, k);
}

Array sxe_logits_smoother(const Argument& x, const Argument& s, const ElementwiseOptions& options,
                          Site site) {
  return run_elementwise(row(neural_rows, "sxe_logits_smoother"), options, site, x, s);
}

Array log_poisson_loss(const Argument& x, const Argument& y, const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(neural_rows, "log_poisson_loss"), options, site, x, y);
}

Array log_poisson_loss_full(const Argument& x, const Argument& y, const ElementwiseOptions& options,
                            Site site) {
  return run_elementwise(row(neural_rows, "log_poisson_loss_full"), options, site, x, y);
}

Array scaled_tanh(const Argument& x, const Argument& a, const Argument& b, const ElementwiseOptions& options,
                  Site site) {
  return run_elementwise(row(neural_rows, "scaled_tanh"), options, site, x, a, b);
}

Array set_range(const Argument& x, const Argument& low, const Argument& high,
                const ElementwiseOptions& options, Site site) {
  return run_elementwise(row(neural_rows, "set_range"), options, site, x, low, high);
}

}  // namespace opx
