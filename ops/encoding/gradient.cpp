#include "opx/gradient.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "array/elements/convert.hpp"
#include "backends/formula_id.hpp"
#include "backends/plans/encoding.hpp"
#include "executioner/dispatch.hpp"
#include "executioner/movement.hpp"
#include "executioner/options/by_name.hpp"
#include "ops/elementwise/conditions.hpp"
#include "ops/encoding/lossy_check.hpp"
#include "opx/creation.hpp"

namespace opx {
namespace {

constexpr std::int64_t header_words = EncodingPlan::header_words;
/// The positions of the words in a message's header.
enum HeaderWord : std::uint8_t { entries_word, size_word, threshold_word, kind_word };
/// The first two values match ND4J's. `shorter` picks whichever of them gives the shorter message.
enum class Encoding : std::uint8_t { threshold, bitmap, shorter };

/// The last word is unused if the elements exactly fill the others.
std::int64_t bitmap_words(std::int64_t size) { return size / EncodingPlan::group + 1; }

/// Returns false if the threshold gives no positive, finite step and half step in the dtype.
bool set_steps(EncodingPlan& plan, float threshold, DType dtype) {
  plan.step = rounded_to(threshold, dtype);
  plan.half_step = rounded_to(plan.step / 2, dtype);
  return plan.half_step > 0 && std::isfinite(plan.step);
}

/// A resident gradient as the kernels take it: a contiguous vector of f32 or f64, in row-major order.
class GradientLine {
 public:
  GradientLine(Execution& execution, const Array& x)
      : execution_(execution), order_(dense_layout(x.shape(), Order::c)) {
    if (!dtypes::halves.has(x.dtype()) && (x.size() == 0 || layout_of(x).dense_c)) {
      line = make_view(x, dense_layout({x.size()}, Order::c));
      return;
    }
    line = execution.temporary(compute_dtype(x.dtype()), {x.size()}, Order::c);
    is_copy_ = true;
    execution.copy(x, make_view(line, order_));
    execution.note_copy(line);
  }

  void write_back(const Array& x) const {
    if (is_copy_) execution_.copy(make_view(line, order_), x);
  }

  Array line;

 private:
  Execution& execution_;
  Layout order_;
  bool is_copy_ = false;
};

EncodedGradient run_encode(const Op& op, Encoding encoding, const Array& x, const Scalar& threshold,
                           const EncodeThresholdOptions& options, const Site& site) {
  const Call call{&op, site, {x}};
  const OptionsRef given(options, threshold);
  const std::optional<std::int64_t> limit = options.limit;
  std::int64_t count = 0;
  Array message = dispatch(call, {}, given, [&](Execution& execution) {
    call.check_writable(x, "x");
    if (x.size() > std::numeric_limits<std::int32_t>::max())
      call.refuse<ShapeError>("a message counts elements in 31 bits. Encode x in slices.");
    if (limit.value_or(0) < 0)
      call.refuse<ConfigError>("limit is {}. Give 0 or more, or leave it out.", *limit);
    EncodingPlan plan;
    const auto stored = call.constant(threshold, DType::f32, "threshold").as<float>();
    if (!set_steps(plan, stored, x.dtype())) {
      call.refuse<ConfigError>("threshold is {}. Give a positive number that f32 and {} can hold, and halve.",
                               to_string(threshold), to_string(x.dtype()));
    }

    const GradientLine gradient(execution, execution.resident(x));
    // This check comes first: a panic after x had changed would lose the message that holds the change.
    if (has_any(execution.observation().mode, Mode::any_panic) &&
        execution.count(gradient.line,
                        compile(cond::nan() || cond::infinite(), gradient.line.dtype(), call)) > 0)
      check_dropped(call, given, "an encoded gradient can't carry a NaN or Inf", x);

    // Only encode_threshold, as in ND4J, encodes nothing when just one element qualifies.
    const std::int64_t fewest_entries = encoding == Encoding::threshold ? 2 : 1;
    Array positions;
    if (encoding != Encoding::bitmap) {
      const Intervals is_large = compile(cond::abs_greater_equal(plan.step), gradient.line.dtype(), call);
      const Array mask = execution.temporary(DType::boolean, {x.size()}, Order::c);
      execution.map_unchecked({.kind = MapKind::match, .condition = &is_large}, {gradient.line}, mask);
      const Selection selection(execution, mask);
      if (encoding == Encoding::shorter && selection.count() > bitmap_words(x.size())) {
        encoding = Encoding::bitmap;
      } else if (selection.count() >= fewest_entries) {
        count = std::min(selection.count(), limit.value_or(selection.count()));
        positions = execution.temporary(DType::i64, {selection.count()}, Order::c);
        selection.write_coordinates(0, positions);
        point_at(plan.positions, state_of(positions));
      }
    }

    const bool is_bitmap = encoding == Encoding::bitmap;
    plan.kind = is_bitmap ? EncodingKind::encode_bitmap : EncodingKind::encode_entries;
    plan.size = x.size();
    plan.words = is_bitmap ? bitmap_words(x.size()) : count;
    plan.header = {static_cast<std::int32_t>(is_bitmap ? x.size() : count),
                   static_cast<std::int32_t>(x.size()), std::bit_cast<std::int32_t>(stored),
                   is_bitmap ? 1 : 0};
    point_at(plan.message, state_of(execution.prepare(DType::i32, {header_words + plan.words})));
    point_at(plan.x, state_of(gradient.line));
    const Array residual = execution.prepare_also(x);
    const Array taken = is_bitmap ? execution.temporary(DType::i64, {}, Order::c) : Array();
    if (is_bitmap) {
      fill_unchecked(execution, taken, 0);
      point_at(plan.count, state_of(taken));
    }
    execution.run(plan);
    gradient.write_back(residual);
    if (is_bitmap) count = execution.read(taken);
  });
  return {std::move(message), count};
}

/// Checks a resident, contiguous message against a target. It waits for the device.
EncodingPlan plan_decoding(Execution& execution, const Array& message, const Array& target) {
  const Call& call = execution.call();
  const auto refuse_message = [&](const std::string& problem) {
    call.refuse<FormatError>("the message {}. Pass all of what an encoder gave.", problem);
  };
  if (message.size() < header_words) refuse_message("is shorter than its header, of 4 words");
  const Array head = host_copy(execution, stretch_of(message, 0, 0, header_words));
  const auto* const header = reinterpret_cast<const std::int32_t*>(state_of(head).address());
  if (header[kind_word] != 0 && header[kind_word] != 1)
    refuse_message(
        fmt::format("is of kind {}, and only 0 (threshold) and 1 (bitmap) exist", header[kind_word]));
  if (header[size_word] != target.size()) {
    call.refuse<ShapeError>(
        "the message is for {} elements, but the target has {}. Pass a target of that size.",
        header[size_word], target.size());
  }

  EncodingPlan plan;
  plan.kind = header[kind_word] == 1 ? EncodingKind::decode_bitmap : EncodingKind::decode_entries;
  plan.size = target.size();
  plan.words = plan.is_bitmap() ? bitmap_words(plan.size) : header[entries_word];
  if (plan.words < 0 || plan.words > message.size() - header_words)
    refuse_message(fmt::format("claims {} words after its header, but has {}", plan.words,
                               message.size() - header_words));
  const auto threshold = std::bit_cast<float>(header[threshold_word]);
  if (!set_steps(plan, threshold, target.dtype()))
    refuse_message(fmt::format("has the threshold {}, which is no positive step in {}", threshold,
                               to_string(target.dtype())));
  if (!plan.is_bitmap()) {
    const Condition astray = cond::equal(0) || cond::less(-plan.size) || cond::greater(plan.size);
    if (execution.count(stretch_of(message, 0, header_words, plan.words), compile(astray, DType::i32, call)) >
        0)
      refuse_message(fmt::format("has an entry that is none of its {} elements", plan.size));
  }
  point_at(plan.message, state_of(message));
  return plan;
}

Array run_decode(const Op& op, const Array& message, const Array& target, const Site& site) {
  return dispatch({&op, site, {message, target}}, target, {}, [&](Execution& execution) {
    execution.call().check_writable(target, "target");
    Array words = flattened(execution, execution.resident(message));
    if (words.ews() != 1 || may_overlap(message, target)) words = dense_copy(execution, words, DType::i32);
    EncodingPlan plan = plan_decoding(execution, words, target);
    const Array& z = execution.prepare(target.dtype(), target.shape());

    // Under a panic mode, the steps go through `add`, which checks them. Adding -0 changes no number.
    Array steps;
    if (execution.watches()) {
      steps = execution.temporary(z.dtype(), z.shape(), Order::c);
      fill_unchecked(execution, steps, -0.0);
    }
    const Array& receiver = execution.watches() ? steps : z;
    const GradientLine gradient(execution, receiver);
    point_at(plan.x, state_of(gradient.line));
    execution.run_unchecked(plan);
    gradient.write_back(receiver);
    if (execution.watches())
      execution.map(mapping_of<formulas::Add>(), {Source(steps, 0), execution.source(1)});
  });
}

template <auto encode, class... Options>
std::vector<Array> encode_by_name(const Array& x, const Scalar& threshold, const Options&... options,
                                  Site site) {
  const EncodedGradient encoded = encode(x, threshold, options..., site);
  return {encoded.message, array<std::int64_t>({encoded.count}, {}, site)};
}

/// A residual is nearer to 0 than its element was, so encoding makes no NaN or Inf. `check_dropped` reports
/// those that x already has.
template <auto encode, class... Options>
consteval Op encoder(Op op) {
  op.op_class = OpClass::encoding;
  op.dtypes = dtypes::floats;
  op.panics = Panics::never;
  op.argument = "threshold";
  op.by_name = calling<&encode_by_name<encode, Options...>>;
  return op;
}

constexpr std::array gradient_rows{
    encoder<encode_threshold, EncodeThresholdOptions>(
        {.name = "encode_threshold",
         .nd4j = "thresholdEncode",
         .summary = "A gradient encoded as the positions that reach the threshold; x keeps the residual"}),
    encoder<encode_bitmap>({.name = "encode_bitmap",
                            .nd4j = "bitmapEncode",
                            .summary = "A gradient encoded in two bits an element; x keeps the residual"}),
    encoder<encode_gradient>(
        {.name = "encode_gradient", .summary = "encode_threshold or encode_bitmap, whichever is shorter"}),
    Op{.name = "decode_gradient",
       .op_class = OpClass::encoding,
       .dtypes = dtypes::floats,
       .operands = {"message", "target"},
       .own_dtype_mask = 1,
       .own_dtypes = {DType::i32},
       .by_name = calling<decode_gradient>,
       .nd4j = "thresholdDecode, bitmapDecode",
       .summary = "In place: adds an encoded gradient to the target"},
};

const OpFamily gradient_family(gradient_rows);

}  // namespace

EncodedGradient encode_threshold(const Array& x, const Scalar& threshold,
                                 const EncodeThresholdOptions& options, Site site) {
  return run_encode(row(gradient_rows, "encode_threshold"), Encoding::threshold, x, threshold, options, site);
}

EncodedGradient encode_bitmap(const Array& x, const Scalar& threshold, Site site) {
  return run_encode(row(gradient_rows, "encode_bitmap"), Encoding::bitmap, x, threshold, {}, site);
}

EncodedGradient encode_gradient(const Array& x, const Scalar& threshold, Site site) {
  return run_encode(row(gradient_rows, "encode_gradient"), Encoding::shorter, x, threshold, {}, site);
}

Array decode_gradient(const Array& message, const Array& target, Site site) {
  return run_decode(row(gradient_rows, "decode_gradient"), message, target, site);
}

}  // namespace opx
