#include "opx/compression.hpp"
#include "support/sweep/sweep.hpp"

namespace opx::test::copying {
namespace {

constexpr Tolerance same_bits{.signed_zeros = true};

Tensor draw_any(Trial& trial, const Shape& shape) {
  return trial.draw(shape, integers.has(trial.dtype) ? Range{-infinity, infinity} : Range{-300, 300});
}

void check_copy(Trial& trial) {
  const Tensor x = draw_any(trial, {trial.extent(3), 37});
  for (const Order order : {Order::c, Order::f}) {
    const Array copy = trial.run({trial.place(x)}, {{"order", order}}).at(0);
    trial.expect(copy, x, same_bits);
    trial.expect(copy.size() == 0 || copy.strides() == Dims(strides_of(x.shape, order)),
                 "it has the order asked for");
  }
}

Value cast_value(DType from, DType to, Value value) {
  if (to == DType::boolean) return value != Value() ? 1 : 0;
  const auto part = [&](Real x) { return cast(part_of(from), part_of(to), x); };
  return {part(value.real()), complexes.has(to) ? part(value.imag()) : 0};
}

void check_astype(Trial& trial) {
  Tensor x = draw_any(trial, {trial.extent(2), 37});
  if (complexes.has(trial.dtype) && trial.form == Form::contiguous) {
    const std::vector<Value> edges{{0, 0},
                                   {-0.0L, -0.0L},
                                   {0, 1},
                                   {0, not_a_number},
                                   {not_a_number, 2},
                                   {infinity, -infinity},
                                   {format_of(part_of(x.dtype)).lowest, ulp(part_of(x.dtype), 0)}};
    std::copy(edges.begin(), edges.end(), x.values.begin() + 3);
  }
  const Array placed = trial.place(x);
  for (const DType to : every_dtype.members()) {
    Tensor wanted{to, x.shape};
    for (const Value value : x.values) wanted.values.push_back(cast_value(x.dtype, to, value));
    trial.note = "to " + to_string(to);
    trial.expect(trial.run({placed}, {{"dtype", to}}).at(0), wanted, same_bits);
  }
}

void check_assign(Trial& trial) {
  const Shape shape{trial.extent(3), 37};
  for (const Shape& from : {shape, Shape{37}, Shape{}}) {
    const Tensor x = draw_any(trial, from);
    const Array out = trial.place_out(trial.dtype, shape);
    trial.run({trial.place(x)}, {{"out", out}});
    trial.expect(out, x.broadcast_to(shape), same_bits);
  }
}

void check_like(Trial& trial) {
  const Tensor x = draw_any(trial, {trial.extent(3), 37});
  const Tensor value{x.dtype, {}, {trial.op == "ones_like" ? 1.0L : 0.0L}};
  const Array placed = trial.place(x);
  const Array result = trial.run({placed}).at(0);
  trial.expect(result, value.broadcast_to(x.shape), same_bits);
  trial.expect(result.size() == 0 || (result.ews() == 1 && result.order() == placed.order()),
               "it is contiguous, in x's order");
}

void check_compress(Trial& trial) {
  const Tensor x = draw_any(trial, {trial.extent(3), 37});
  const Array packed = trial.run({trial.place(x)}, {{"codec", "ZSTD"}, {"threshold", 1}}).at(0);
  trial.expect(compression(packed).has_value(), "it is compressed");
  trial.expect(decompress(packed), x, same_bits);
}

const References copy_references({{"compress", every_dtype, check_compress},
                                  {"copy", every_dtype, check_copy},
                                  {"astype", every_dtype, check_astype},
                                  {"assign", every_dtype, check_assign},
                                  {"zeros_like", every_dtype, check_like},
                                  {"ones_like", every_dtype, check_like}});

}  // namespace
}  // namespace opx::test::copying
