#include "opx_calls.hpp"

#include <opx/opx.hpp>

namespace sweep {

// These are macros, since a function can't take an overloaded op and keep its default arguments.
#define CALL(name, ...)                                                \
  {                                                                    \
    name, [](const Arguments& a) -> opx::Array { return __VA_ARGS__; } \
  }
#define UNARY(op) CALL(#op, opx::op(a.x, {.out = a.out}))
#define LINALG_UNARY(op) CALL("linalg." #op, opx::linalg::op(a.x, {.out = a.out}))
#define LINALG_BINARY(op) CALL("linalg." #op, opx::linalg::op(a.x, a.y, {.out = a.out}))
#define BINARY(op) CALL(#op, opx::op(a.x, a.y, {.out = a.out}))
#define TERNARY(op) CALL(#op, opx::op(a.x, a.y, a.z, {.out = a.out}))
#define BY_NUMBER(op) CALL(#op ", by a number", opx::op(a.x, 0.7, {.out = a.out}))
#define OVER_AXIS(op) CALL(#op, opx::op(a.x, {.axes = {a.axis}, .out = a.out}))
#define DISTANCE(op)                                              \
  CALL(#op, opx::op(a.x, a.y, {.axes = {a.axis}, .out = a.out})), \
      CALL(#op ", all pairs", opx::op(a.x, a.y, {.all_pairs = true, .out = a.out}))

const std::map<std::string, OpxCall>& opx_calls() {
  // clang-format off
  static const std::map<std::string, OpxCall> calls{
      UNARY(abs), UNARY(angle), UNARY(arccos), UNARY(arccosh), UNARY(arcsin), UNARY(arcsinh), UNARY(arctan),
      UNARY(arctanh), UNARY(bitwise_not), UNARY(ceil), UNARY(conj), UNARY(cos), UNARY(cosh), UNARY(elu),
      UNARY(erf), UNARY(erfc), UNARY(exp), UNARY(expm1), UNARY(floor), UNARY(gelu), UNARY(isfinite),
      UNARY(isinf), UNARY(isnan), UNARY(leaky_relu), UNARY(log), UNARY(log10), UNARY(log1p), UNARY(log2),
      UNARY(log_sigmoid), UNARY(logical_not), UNARY(mish), UNARY(nan_to_num), UNARY(negative),
      UNARY(precise_gelu), UNARY(reciprocal), UNARY(relu), UNARY(rint), UNARY(round), UNARY(rsqrt),
      UNARY(sigmoid), UNARY(sign), UNARY(signbit), UNARY(sin), UNARY(sinh), UNARY(softplus), UNARY(sqrt),
      UNARY(square), UNARY(swish), UNARY(tan), UNARY(tanh), UNARY(trunc),

      BINARY(add), BINARY(arctan2), BINARY(bitwise_and), BINARY(bitwise_or), BINARY(bitwise_xor),
      BINARY(copysign), BINARY(divide), BINARY(equal), BINARY(floor_divide), BINARY(fmod), BINARY(greater),
      BINARY(greater_equal), BINARY(hypot), BINARY(isclose), BINARY(left_shift), BINARY(less),
      BINARY(less_equal), BINARY(logaddexp), BINARY(logical_and), BINARY(logical_or), BINARY(logical_xor),
      BINARY(maximum), BINARY(minimum), BINARY(multiply), BINARY(nextafter), BINARY(not_equal), BINARY(power),
      BINARY(remainder), BINARY(right_shift), BINARY(subtract),

      TERNARY(clip), TERNARY(where), BY_NUMBER(add), BY_NUMBER(divide), BY_NUMBER(greater),
      BY_NUMBER(multiply), BY_NUMBER(power),

      OVER_AXIS(all), OVER_AXIS(any), OVER_AXIS(argmax), OVER_AXIS(argmin), OVER_AXIS(count_nonzero),
      OVER_AXIS(log_softmax), OVER_AXIS(logsumexp), OVER_AXIS(max), OVER_AXIS(mean), OVER_AXIS(min),
      OVER_AXIS(nanmean), OVER_AXIS(nansum), OVER_AXIS(norm2), OVER_AXIS(prod), OVER_AXIS(softmax),
      OVER_AXIS(stddev), OVER_AXIS(sum), OVER_AXIS(var),

      DISTANCE(cosine_similarity), DISTANCE(dot), DISTANCE(euclidean_distance), DISTANCE(manhattan_distance),

      LINALG_UNARY(det), LINALG_UNARY(inverse), LINALG_UNARY(potrf), LINALG_BINARY(gemm), LINALG_BINARY(gemv),
      LINALG_BINARY(potrs), LINALG_BINARY(solve), LINALG_BINARY(trsm),

      CALL("linalg.gesvd", opx::linalg::gesvd(a.x, {.vectors = false}).s),
      CALL("linalg.syev", opx::linalg::syev(a.x, {.vectors = false}).values),
      // With an `out`, syrk would write one triangle where the peers write both.
      CALL("linalg.syrk", opx::linalg::syrk(a.x, {.trans = true})),

      CALL("attention", opx::attention(a.x, a.y, a.z, {.out = a.out})),
      CALL("layer_norm", opx::layer_norm(a.x, {.gain = a.y, .bias = a.z, .out = a.out})),
      CALL("linear", opx::linear(a.x, a.y, {.bias = a.z, .out = a.out})),
      CALL("rms_norm", opx::rms_norm(a.x, {.gain = a.y, .out = a.out})),

      CALL("astype, to u8", a.x.astype(opx::DType::u8)),
      CALL("astype, to i32", a.x.astype(opx::DType::i32)),
      CALL("astype, to i64", a.x.astype(opx::DType::i64)),
      CALL("astype, to f16", a.x.astype(opx::DType::f16)),
      CALL("astype, to f32", a.x.astype(opx::DType::f32)),
      CALL("astype, to f64", a.x.astype(opx::DType::f64)),
      CALL("concatenate", opx::concatenate({a.x, a.y}, {.axis = a.axis, .out = a.out})),
      CALL("copy", a.x.copy()),
      CALL("cumprod", opx::cumprod(a.x, {.axis = a.axis, .out = a.out})),
      CALL("cumsum", opx::cumsum(a.x, {.axis = a.axis, .out = a.out})),
      CALL("nonzero", opx::nonzero(a.x)[0]),
      CALL("take", opx::take(a.x, a.y, {.axis = a.axis, .out = a.out})),
  };
  // clang-format on
  return calls;
}

}  // namespace sweep
