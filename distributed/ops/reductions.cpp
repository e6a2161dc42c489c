// To reduce over the sharded axis, each rank reduces its own rows, and the partial results are merged.

#include <algorithm>
#include <cmath>

#include "array/elements/dtypes.hpp"
#include "array/layout.hpp"
#include "distributed/ops/extended_partials.hpp"
#include "distributed/ops/packed_partials.hpp"
#include "distributed/ops/rows.hpp"
#include "executioner/config/settings.hpp"
#include "executioner/panic/intended_infs.hpp"
#include "support/process/float_mode.hpp"

namespace opx::mpi {
namespace {

using extended::Real;

template <class T>
T option_of(const ShardedCall& call, const char* name, T otherwise) {
  const auto found = call.attributes.find(name);
  return found != call.attributes.end() && found->second.get_if<T>() != nullptr ? *found->second.get_if<T>()
                                                                                : otherwise;
}

double number_of(const ShardedCall& call, const char* name) {
  const Unobserved unobserved;
  return full({}, option_of<Scalar>(call, name, 0), {.dtype = DType::f64, .device = Device::cpu()})
      .item<double>();
}

/// The result is exact even for the least integer. A complex number gives |re| + |im|, as in BLAS.
Array magnitudes_of(const Array& x) {
  if (dtypes::complexes.has(x.dtype())) return abs(real(x)) + abs(imag(x));
  if (x.dtype() == DType::boolean) return x;
  return dtypes::signed_integers.has(x.dtype()) ? abs(x).astype(unsigned_twin(x.dtype())) : abs(x);
}

class ReductionAcross {
 public:
  ReductionAcross(const ShardedCall& call, AxisMask reduced)
      : call_(call), shard_(*shard_of(call.operands[0])), rows_(rows_of(shard_)) {
    const Dims& whole = call.operands[0].shape();
    shape_ = reduced_shape(whole, reduced, option_of(call, "keep_dims", false));
    for (std::size_t axis = 0; axis < whole.size(); ++axis) {
      (has_axis(reduced, axis) ? terms_ : results_) *= whole[axis];
      if (has_axis(reduced, axis)) axes_.push_back(static_cast<std::int64_t>(axis));
      if (has_axis(reduced, axis) && axis > shard_.axis) inner_ *= whole[axis];
    }
  }

  Array run() {
    const Array& part = shard_.part;
    const bool is_empty = call_.operands[0].size() == 0;
    Collective collective(*rows_.group, std::string(call_.op), call_.site, [&](Offer& offer) {
      offer.topic = topic_of(call_, rows_);
      if (!is_empty) prepare(offer);
    });
    Array result;
    if (is_empty) {
      // Every rank can compute the result of no elements by itself.
      result = call_.on_parts(
          {zeros(call_.operands[0].shape(), {.dtype = part.dtype(), .device = part.device()})}, call_.out);
      ThisRank::get().throw_shared_panic();
      return result;
    }
    {
      const Unobserved unobserved;
      result = finish(collective.words()).to(part.device());
      if (call_.out.has_value()) call_.out.assign(std::exchange(result, call_.out), call_.site);
    }
    collective.check_merged(result);
    return result;
  }

 private:
  [[nodiscard]] Merge rule() const {
    const bool is_exact = !dtypes::inexact.has(dtype_);
    switch (call_.merging) {
      case Merging::signed_sum: return is_exact ? Merge::add_integers : Merge::add_extended;
      case Merging::product: return is_exact ? Merge::multiply_integers : Merge::multiply_extended;
      case Merging::mean:
      case Merging::nan_mean: return Merge::mean;
      case Merging::norm_p: return Merge::add_extended;
      case Merging::norm2: return Merge::hypot;
      case Merging::log_sum_exp: return Merge::log_add_exp;
      case Merging::variance:
      case Merging::deviation: return Merge::moments;
      case Merging::greatest:
      case Merging::least:
      case Merging::first_match:
      case Merging::last_match: return Merge::greatest;
      case Merging::place_of_greatest:
      case Merging::place_of_least: return Merge::first_greatest;
      default: return is_exact ? Merge::add_integers : Merge::add_reals;
    }
  }

  /// The op itself says what dtype it gives, and what it refuses, even on a rank with no rows.
  void find_dtype() {
    const Unobserved unobserved;
    const Dims single(std::vector<std::int64_t>(shard_.part.shape().size(), 1));
    dtype_ =
        call_.on_parts({ones(single, {.dtype = shard_.part.dtype(), .device = Device::cpu()})}, {}).dtype();
  }

  void prepare(Offer& offer) {
    find_dtype();
    check_plain_out(call_, dtype_, shape_);
    offer.rule = rule();
    if (rows_.count() == 0) {
      const PackedPartials nothing = record_of_nothing(offer.rule);
      for (std::int64_t i = 0; i < results_ * parts(); ++i)
        offer.words.insert(offer.words.end(), nothing.begin(), nothing.end());
      const PartScope as_on_the_others(0, 0);
      return;
    }
    const PartScope scope(rows_.first(), rows_.count());
    if (may_leave_range()) return prepare_extended(offer);
    // Another rank's part may outweigh this one's Inf, so Infs are checked only after the merge.
    const bool may_hide_inf = call_.merging == Merging::greatest || call_.merging == Merging::least ||
                              call_.merging == Merging::log_sum_exp;
    const bool defers_inf = may_hide_inf && is_watching() && reports_inherited_infs(shard_.part);
    // A rank with no values has a NaN mean, so such NaNs are also checked only after the merge.
    const bool defers_nan = call_.merging == Merging::nan_mean;
    const Array partial = reduce_part(defers_inf   ? Mode::inf_panic
                                      : defers_nan ? Mode::nan_panic
                                                   : Mode::disabled);
    offer.non_finites = non_finites_of(partial) & ~(defers_inf   ? int{Header::has_inf}
                                                    : defers_nan ? int{Header::has_nan}
                                                                 : 0);
    const Unobserved unobserved;
    const DefaultFloatMode float_mode;
    offer.words = records_of(partial);
  }

  [[nodiscard]] static bool reports_inherited_infs(const Array& part) {
    const PanicOn on = panic_options().on;
    return on == PanicOn::any || (on == PanicOn::unintended && !infs_are_intended(part));
  }

  [[nodiscard]] std::int64_t parts() const { return dtypes::complexes.has(dtype_) ? 2 : 1; }

  /// Whether this rank's result may overflow or underflow though the merged one fits.
  [[nodiscard]] bool may_leave_range() const {
    return (rule() == Merge::add_extended && call_.merging == Merging::signed_sum) ||
           rule() == Merge::multiply_extended || rule() == Merge::moments;
  }

  /// An overflow is checked only after the merge. An Inf that comes from this rank's elements is checked
  /// here, by running the op again.
  void prepare_extended(Offer& offer) const {
    const Array partial = reduce_part(Mode::inf_panic);
    bool has_inf = false;
    {
      const Unobserved unobserved;
      const DefaultFloatMode float_mode;
      const Array& part = shard_.part;
      const Reals numbers =
          call_.merging == Merging::signed_sum ? extended_sums(partial, call_.op, part, axes_)
          : call_.merging == Merging::product
              ? extended_products(partial, part, axes_)
              : extended_variances(partial, call_.merging == Merging::deviation, part, axes_);
      offer.words = offer.rule == Merge::moments ? words_of_records(moments_of(numbers, part, axes_))
                                                 : words_of_records(numbers);
      has_inf = std::ranges::any_of(numbers, [](Real number) { return is_inf(number); });
    }
    offer.non_finites = non_finites_of(partial) & ~(has_inf ? 0 : int{Header::has_inf});
    if (has_inf && has_any(mode(), Mode::inf_panic)) static_cast<void>(reduce_part(Mode::nan_panic));
  }

  /// Runs the step that the profile shows and that may panic: the op itself, in a form that can be merged.
  [[nodiscard]] Array reduce_part(Mode unwatched) const {
    if (is_watching() && is_skipped(call_.op)) unwatched = Mode::any_panic;
    const ExactModeScope scope(mode() & static_cast<Mode>(~static_cast<std::uint32_t>(unwatched)));
    Attributes attributes = call_.attributes;
    std::string_view op = call_.op;
    const bool rounds = rule() != Merge::greatest && rule() != Merge::log_add_exp;
    if (rounds && dtypes::halves.has(dtype_)) attributes["dtype"] = DType::f32;
    if (rule() == Merge::multiply_extended) attributes["dtype"] = DType::f64;
    if (attributes.contains("ddof")) attributes["ddof"] = 0;
    if (call_.merging == Merging::log_entropy) op = "entropy";
    Array partial = execute(op, {shard_.part}, attributes, call_.site)[0];
    if (is_watching()) synchronize(call_.site);
    return partial;
  }

  [[nodiscard]] PackedPartials records_of(const Array& partial) const {
    switch (call_.merging) {
      case Merging::mean:
        return interleaved(
            {PackedPartials(results_ * parts(), shard_.part.size() / results_), words_of(partial)});
      case Merging::nan_mean:
        return interleaved({words_of(count(shard_.part, !cond::nan(), {.axes = axes_})), words_of(partial)});
      case Merging::norm_p: {
        const Real p = norm_order();
        Reals powers;
        for (const Word norm : words_of(partial)) powers.push_back(pow(Real(real_of(norm)), p));
        return words_of_records(powers);
      }
      case Merging::greatest:
      case Merging::least: return keys_of(partial, call_.merging == Merging::least);
      case Merging::place_of_greatest:
      case Merging::place_of_least: return interleaved({keys_at(partial), global_places(partial)});
      case Merging::first_match:
      case Merging::last_match: {
        // No match, which is -1, has the least key in either form.
        PackedPartials keys = global_places(partial);
        for (Word& key : keys) key = call_.merging == Merging::first_match ? ~key : key + 1;
        return keys;
      }
      default: return words_of(partial);
    }
  }

  [[nodiscard]] Real norm_order() const {
    return Real(std::min(number_of(call_, "p"), extended::PowerNorm::greatest_order<double>));
  }

  /// Returns the comparison keys of the elements at the given indices.
  [[nodiscard]] PackedPartials keys_at(const Array& places) const {
    const bool wants_least = call_.merging == Merging::place_of_least;
    Array x = shard_.part;
    if (results_ == 1) {
      auto place = places.item<std::int64_t>();
      for (std::int64_t axis = x.rank(); axis-- > 0; place /= shard_.part.shape()[axis]) {
        const std::int64_t at = place % shard_.part.shape()[axis];
        x = x.slice(axis, {at, at + 1});
      }
    }
    if (call_.by_magnitude) x = magnitudes_of(x);
    return keys_of(wants_least ? min(x, {.axes = axes_}) : max(x, {.axes = axes_}), wants_least);
  }

  [[nodiscard]] PackedPartials global_places(const Array& partial) const {
    PackedPartials places = words_of(partial);
    for (Word& word : places) {
      const auto place = static_cast<std::int64_t>(word);
      const std::int64_t own = rows_.count() * inner_;
      if (place >= 0) word = (place / own * rows_.extent() + rows_.first()) * inner_ + place % own;
    }
    return places;
  }

  [[nodiscard]] Array finish(const PackedPartials& merged) const {
    const DefaultFloatMode float_mode;
    const Merge merge = rule();
    const double freedom = static_cast<double>(terms_) - number_of(call_, "ddof");
    const Real p = norm_order();
    const auto answer = [&](const Word* record) -> Word {
      switch (call_.merging) {
        case Merging::signed_sum:
        case Merging::product:
          return dtypes::inexact.has(dtype_) ? word_of(record_at<Real>(record).value()) : *record;
        case Merging::mean:
        case Merging::nan_mean: return record[0] > 0 ? record[1] : word_of(NAN);
        case Merging::norm_p: return word_of(nth_root(record_at<Real>(record), p).value());
        case Merging::log_entropy: return word_of(std::log(real_of(*record)));
        case Merging::variance:
        case Merging::deviation:
          return word_of(dispersion_of(record_at<MomentsRecord>(record).moments, freedom > 0 ? freedom : NAN,
                                       call_.merging == Merging::deviation));
        case Merging::place_of_greatest:
        case Merging::place_of_least: return record[1];
        case Merging::first_match: return ~*record;
        case Merging::last_match: return *record - 1;
        default: return *record;
      }
    };
    if (call_.merging == Merging::greatest || call_.merging == Merging::least)
      return array_of_keys(merged, call_.merging == Merging::least, dtype_, shape_);
    PackedPartials answers(results_ * parts());
    for (std::size_t i = 0; i < answers.size(); ++i) answers[i] = answer(&merged[i * record_words(merge)]);
    return array_of(answers, dtype_, shape_);
  }

  static PackedPartials interleaved(const std::vector<PackedPartials>& fields) {
    PackedPartials records;
    for (std::size_t i = 0; i < fields[0].size(); ++i) {
      for (const PackedPartials& field : fields) records.push_back(field[i]);
    }
    return records;
  }

  const ShardedCall& call_;
  const Shard& shard_;
  const Rows& rows_;
  Dims axes_;
  Dims shape_;
  DType dtype_ = DType::f64;
  std::int64_t results_ = 1;
  /// The number of elements that go into each result, over all ranks.
  std::int64_t terms_ = 1;
  /// The step in a TAD from one row to the next.
  std::int64_t inner_ = 1;
};

}  // namespace

Array run_along_axes(const ShardedCall& call) {
  const Shard* const shard = shard_of(call.operands[0]);
  if (shard == nullptr) refuse_call<ShapeError>(call, "out is sharded, but x isn't. Pass a plain out.");
  const auto listed = call.attributes.find("axes");
  const Dims* const axes = listed != call.attributes.end() ? listed->second.get_if<Dims>() : nullptr;
  const std::size_t rank = shard->part.shape().size();
  const std::optional<AxisMask> reduced = axis_mask(axes != nullptr ? Axes(*axes) : Axes(), rank);
  if (!reduced) return call.on_parts({shard->part}, {});  // The op says what is wrong with its axes.
  if (has_axis(*reduced, shard->axis)) {
    if (call.merging != Merging::none) return ReductionAcross(call, *reduced).run();
    refuse_sharded_axis(call);
  }
  // An op with no such option, such as softmax, reduces no axis.
  const bool keeps_axes = option_of(call, "keep_dims", call.merging == Merging::none);
  std::size_t after = 0;
  for (std::size_t axis = shard->axis + 1; axis < rank; ++axis)
    after += keeps_axes || !has_axis(*reduced, axis) ? 1 : 0;
  return run_on_parts(call, {shard->part}, *shard, after);
}

}  // namespace opx::mpi
