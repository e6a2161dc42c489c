#include "opx/neural.hpp"

#include "ops/elementwise/elementwise_op.hpp"

namespace opx {

namespace {

constexpr std::array neural_rows{
    elementwise<formulas::Sigmoid>({.name = "sigmoid", .nd4j = "Sigmoid", .summary = "1 / (1 + exp(-x))"}),
    elementwise<formulas::LogSigmoid>(
        {.name = "log_sigmoid", .nd4j = "LogSigmoid", .summary = "log(sigmoid(x))"}),
    elementwise<formulas::HardSigmoid>(
        {.name = "hard_sigmoid", .nd4j = "HardSigmoid", .summary = "0.2 * x + 0.5, clipped to [0, 1]"}),
    elementwise<formulas::Softplus>({.name = "softplus", .nd4j = "SoftPlus", .summary = "log(1 + exp(x))"}),
    elementwise<formulas::Softsign>({.name = "softsign",
                                     .nd4j = "SoftSign",
                                     .summary = "x / (1 + abs(x))",
                                     .causes = {.nan_from_inf = "inf / inf"}}),
    elementwise<formulas::Swish>({.name = "swish", .nd4j = "Swish", .summary = "x * sigmoid(x)"}),
    elementwise<formulas::Mish>({.name = "mish", .nd4j = "Mish", .summary = "x * tanh(softplus(x))"}),
    elementwise<formulas::Gelu, GeluOptions>(
        {.name = "gelu",
         .nd4j = "GELU",
         .summary = "x / 2 * (1 + erf(x / sqrt(2))), unless approximate is tanh or sigmoid"}),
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
         .summary = "log_poisson_loss, plus x * log(x) - x + log(2 * pi * x) / 2 where x is above 1"}),
    elementwise<formulas::ScaledTanh>({.name = "scaled_tanh",
                                       .operands = {"x", "a", "b"},
                                       .nd4j = "ScaledTanh",
                                       .summary = "a * tanh(b * x)"}),
    elementwise<formulas::SetRange>(
        {.name = "set_range",
         .operands = {"x", "low", "high"},
         .nd4j = "SetRange",
         .summary = "x if in [low, high], else floor(x * (high - low)) + low; [0, 1] uses sigmoid(x) there"}),
};

const OpFamily neural_family(neural_rows);

}  // namespace

OPX_DEFINE_UNARY(neural_rows, sigmoid, ElementwiseOptions)
OPX_DEFINE_UNARY(neural_rows, log_sigmoid, ElementwiseOptions)
OPX_DEFINE_UNARY(neural_rows, hard_sigmoid, ElementwiseOptions)
OPX_DEFINE_UNARY(neural_rows, softplus, ElementwiseOptions)
OPX_DEFINE_UNARY(neural_rows, softsign, ElementwiseOptions)
OPX_DEFINE_UNARY(neural_rows, swish, ElementwiseOptions)
OPX_DEFINE_UNARY(neural_rows, mish, ElementwiseOptions)

Array gelu(const Array& x, const GeluOptions& options, Site site) {
  static_assert(static_cast<int>(Gelu::tanh) == formulas::Gelu::by_tanh &&
                static_cast<int>(Gelu::sigmoid) == formulas::Gelu::by_sigmoid);
  return run_elementwise(row(neural_rows, "gelu"), options, site, x);
}

OPX_DEFINE_UNARY(neural_rows, precise_gelu, ElementwiseOptions)
OPX_DEFINE_UNARY(neural_rows, hard_tanh, ElementwiseOptions)
OPX_DEFINE_UNARY(neural_rows, rectified_tanh, ElementwiseOptions)
OPX_DEFINE_UNARY(neural_rows, rational_tanh, ElementwiseOptions)
OPX_DEFINE_UNARY(neural_rows, relu, CutoffOptions)
OPX_DEFINE_UNARY(neural_rows, relu6, CutoffOptions)
OPX_DEFINE_UNARY(neural_rows, step, CutoffOptions)
OPX_DEFINE_UNARY(neural_rows, leaky_relu, LeakyReluOptions)
OPX_DEFINE_UNARY(neural_rows, elu, EluOptions)
OPX_DEFINE_UNARY(neural_rows, selu, ElementwiseOptions)
OPX_DEFINE_UNARY(neural_rows, stabilize_fp16, ElementwiseOptions)

OPX_DEFINE_BINARY(neural_rows, stabilize, x, k, ElementwiseOptions)
OPX_DEFINE_BINARY(neural_rows, sxe_logits_smoother, x, s, ElementwiseOptions)
OPX_DEFINE_BINARY(neural_rows, log_poisson_loss, x, y, ElementwiseOptions)
OPX_DEFINE_BINARY(neural_rows, log_poisson_loss_full, x, y, ElementwiseOptions)

OPX_DEFINE_TERNARY(neural_rows, scaled_tanh, x, a, b, ElementwiseOptions)
OPX_DEFINE_TERNARY(neural_rows, set_range, x, low, high, ElementwiseOptions)

}  // namespace opx
