// A reduction over the sharded axis: each rank reduces its own rows, and the partial results are merged.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "array/elements/dtypes.hpp"
#include "distributed/ops/rows.hpp"
#include "distributed/words.hpp"
#include "support/process/float_mode.hpp"

namespace opx::mpi {
namespace {

enum class Kind : std::uint8_t {
  sum,
  product,
  mean,
  nan_mean,
  norm2,
  norm_p,
  log_entropy,
  log_sum_exp,
  variance,
  deviation,
  greatest,
  least,
  place_of_greatest,
  place_of_least,
  first_match,
  last_match,
};

struct Method {
  std::string_view op;
  Kind kind;
  bool by_magnitude = false;
};

// clang-format off
constexpr std::array<Method, 34> methods{{
    {"sum", Kind::sum}, {"asum", Kind::sum}, {"nansum", Kind::sum}, {"norm1", Kind::sum}, {"squared_norm", Kind::sum},
    {"entropy", Kind::sum}, {"shannon_entropy", Kind::sum},
    {"count", Kind::sum}, {"count_nonzero", Kind::sum}, {"count_zero", Kind::sum},
    {"prod", Kind::product}, {"mean", Kind::mean}, {"amean", Kind::mean}, {"nanmean", Kind::nan_mean},
    {"norm2", Kind::norm2}, {"norm_p", Kind::norm_p}, {"log_entropy", Kind::log_entropy}, {"logsumexp", Kind::log_sum_exp},
    {"var", Kind::variance}, {"stddev", Kind::deviation},
    {"max", Kind::greatest}, {"norm_max", Kind::greatest}, {"any", Kind::greatest},
    {"min", Kind::least}, {"norm_min", Kind::least}, {"all", Kind::least},
    {"argmax", Kind::place_of_greatest}, {"argamax", Kind::place_of_greatest, true}, {"linalg.iamax", Kind::place_of_greatest, true},
    {"argmin", Kind::place_of_least}, {"argamin", Kind::place_of_least, true}, {"linalg.iamin", Kind::place_of_least, true},
    {"first_index", Kind::first_match}, {"last_index", Kind::last_match}}};
// clang-format on

/// For each axis of the first operand. Nothing if one is out of range.
std::optional<std::vector<bool>> reduced_axes(const ShardedCall& call) {
  const std::int64_t rank = call.operands[0].rank();
  const auto found = call.attributes.find("axes");
  const Dims* const listed = found != call.attributes.end() ? found->second.get_if<Dims>() : nullptr;
  std::vector<bool> reduced(rank, listed == nullptr);
  for (const std::int64_t axis : listed != nullptr ? *listed : Dims()) {
    if (axis < -rank || axis >= rank) return std::nullopt;
    reduced[axis < 0 ? axis + rank : axis] = true;
  }
  return reduced;
}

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

/// Exact, even for the least integer. That of a complex number is BLAS's.
Array magnitudes_of(const Array& x) {
  if (dtypes::complexes.has(x.dtype())) return abs(real(x)) + abs(imag(x));
  if (x.dtype() == DType::boolean) return x;
  return dtypes::signed_integers.has(x.dtype()) ? abs(x).astype(unsigned_twin(x.dtype())) : abs(x);
}

class ReductionAcross {
 public:
  ReductionAcross(const ShardedCall& call, const Method& method, const std::vector<bool>& reduced)
      : call_(call), method_(method), shard_(*shard_of(call.operands[0])), rows_(rows_of(shard_)) {
    const Dims& whole = call.operands[0].shape();
    for (std::size_t axis = 0; axis < whole.size(); ++axis) {
      if (!reduced[axis] || option_of(call, "keep_dims", false))
        shape_.push_back(reduced[axis] ? 1 : whole[axis]);
      (reduced[axis] ? terms_ : results_) *= whole[axis];
      if (reduced[axis]) axes_.push_back(static_cast<std::int64_t>(axis));
      if (reduced[axis] && axis > shard_.axis) inner_ *= whole[axis];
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
      // Every rank can tell what comes of no elements.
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
    collective.judge(result);
    return result;
  }

 private:
  [[nodiscard]] Merge rule() const {
    const bool is_exact = !dtypes::inexact.has(dtype_);
    switch (method_.kind) {
      case Kind::product: return is_exact ? Merge::multiply_integers : Merge::multiply_reals;
      case Kind::norm2: return Merge::hypot;
      case Kind::log_sum_exp: return Merge::log_add_exp;
      case Kind::variance:
      case Kind::deviation: return Merge::moments;
      case Kind::greatest:
      case Kind::least:
      case Kind::first_match:
      case Kind::last_match: return Merge::greatest;
      case Kind::place_of_greatest:
      case Kind::place_of_least: return Merge::first_greatest;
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
      const Words nothing = record_of_nothing(offer.rule);
      const bool is_pair = dtypes::complexes.has(dtype_) || method_.kind == Kind::nan_mean;
      for (std::int64_t i = 0; i < results_ * (is_pair ? 2 : 1); ++i)
        offer.words.insert(offer.words.end(), nothing.begin(), nothing.end());
      const PartScope as_on_the_others(0, 0);
      return;
    }
    const PartScope scope(rows_.first(), rows_.count());
    // Another rank's part may outweigh this one's Inf, so that is judged only once they are merged.
    const bool may_hide_inf =
        method_.kind == Kind::greatest || method_.kind == Kind::least || method_.kind == Kind::log_sum_exp;
    const bool defers_inf = may_hide_inf && is_watching() && panic_options().on == PanicOn::any;
    const Mode unwatched = is_watching() && is_skipped(call_.op) ? Mode::any_panic
                           : defers_inf                          ? Mode::inf_panic
                                                                 : Mode::disabled;
    const Array partial = reduce_part(unwatched);
    if (is_watching()) synchronize(call_.site);
    offer.flaws = flaws_of(partial) & (defers_inf ? int{Header::has_nan} : Header::has_nan | Header::has_inf);
    const Unobserved unobserved;
    const DefaultFloatMode float_mode;
    offer.words = records_of(partial);
  }

  /// The step that the profile shows and that may panic: the op itself, where its results can be merged.
  [[nodiscard]] Array reduce_part(Mode unwatched) const {
    const ModeScope scope(mode() & static_cast<Mode>(~static_cast<std::uint32_t>(unwatched)));
    Attributes attributes = call_.attributes;
    std::string_view op = call_.op;
    const bool rounds = rule() != Merge::greatest && rule() != Merge::log_add_exp;
    if (rounds && dtypes::halves.has(dtype_)) attributes["dtype"] = DType::f32;
    if (rule() == Merge::multiply_reals) attributes["dtype"] = DType::f64;
    if (attributes.contains("ddof")) attributes["ddof"] = 0;
    if (method_.kind == Kind::nan_mean) op = "nansum";
    if (method_.kind == Kind::nan_mean && !dtypes::floats.has(shard_.part.dtype()))
      attributes["dtype"] = DType::f64;
    if (method_.kind == Kind::log_entropy) op = "entropy";
    return execute(op, {shard_.part}, attributes, call_.site)[0];
  }

  [[nodiscard]] Words records_of(const Array& partial) const {
    const std::int64_t own_terms = shard_.part.size() / results_;
    switch (method_.kind) {
      case Kind::mean:
        return mapped(words_of(partial),
                      [share = static_cast<double>(own_terms) / static_cast<double>(terms_)](double mean) {
                        return mean * share;
                      });
      case Kind::nan_mean:
        return interleaved({words_of(partial),
                            words_of(count(shard_.part, !cond::nan(), {.axes = axes_}).astype(DType::f64))});
      case Kind::norm_p:
        return mapped(words_of(partial),
                      [p = number_of(call_, "p")](double norm) { return std::pow(norm, p); });
      case Kind::variance:
      case Kind::deviation: return moments_of(partial, own_terms);
      case Kind::greatest:
      case Kind::least: return keys_of(partial, method_.kind == Kind::least);
      case Kind::place_of_greatest:
      case Kind::place_of_least: return interleaved({keys_at(partial), global_places(partial)});
      case Kind::first_match:
      case Kind::last_match: {
        // No match, which is -1, has the least key in either form.
        Words keys = global_places(partial);
        for (Word& key : keys) key = method_.kind == Kind::first_match ? ~key : key + 1;
        return keys;
      }
      default: return words_of(partial);
    }
  }

  [[nodiscard]] Words moments_of(const Array& partial, std::int64_t own_terms) const {
    Array pivot = shard_.part;
    for (const std::int64_t axis : axes_) pivot = pivot.slice(axis, {0, 1});
    const auto offset = fuse([this](const Array& x, const Array& from) {
      return mean(x.astype(DType::f64) - from, {.axes = axes_});
    });
    const Words squares = mapped(words_of(partial), [&](double value) {
      return (method_.kind == Kind::deviation ? value * value : value) * static_cast<double>(own_terms);
    });
    pivot = pivot.astype(DType::f64);
    return interleaved(
        {Words(results_, own_terms), words_of(pivot), words_of(offset(shard_.part, pivot)), squares});
  }

  /// Of the elements at these places.
  [[nodiscard]] Words keys_at(const Array& places) const {
    const bool wants_least = method_.kind == Kind::place_of_least;
    Array x = shard_.part;
    if (results_ == 1) {
      auto place = places.item<std::int64_t>();
      for (std::int64_t axis = x.rank(); axis-- > 0; place /= shard_.part.shape()[axis]) {
        const std::int64_t at = place % shard_.part.shape()[axis];
        x = x.slice(axis, {at, at + 1});
      }
    }
    if (method_.by_magnitude) x = magnitudes_of(x);
    return keys_of(wants_least ? min(x, {.axes = axes_}) : max(x, {.axes = axes_}), wants_least);
  }

  [[nodiscard]] Words global_places(const Array& partial) const {
    Words places = words_of(partial);
    for (Word& word : places) {
      const auto place = static_cast<std::int64_t>(word);
      const std::int64_t own = rows_.count() * inner_;
      if (place >= 0) word = (place / own * rows_.extent() + rows_.first()) * inner_ + place % own;
    }
    return places;
  }

  [[nodiscard]] Array finish(const Words& merged) const {
    const DefaultFloatMode float_mode;
    const std::size_t each = merged.size() / results_;
    const double divisor = static_cast<double>(terms_) - number_of(call_, "ddof");
    const double p = number_of(call_, "p");
    const auto answer = [&](const Word* record) -> Word {
      switch (method_.kind) {
        case Kind::nan_mean: return word_of(real_of(record[0]) / real_of(record[1]));
        case Kind::norm_p: return word_of(std::pow(real_of(*record), 1 / p));
        case Kind::log_entropy: return word_of(std::log(real_of(*record)));
        case Kind::variance:
        case Kind::deviation: {
          const double variance =
              divisor > 0 ? real_of(record[3]) / divisor : std::numeric_limits<double>::quiet_NaN();
          return word_of(method_.kind == Kind::deviation ? std::sqrt(variance) : variance);
        }
        case Kind::place_of_greatest:
        case Kind::place_of_least: return record[1];
        case Kind::first_match: return ~*record;
        case Kind::last_match: return *record - 1;
        default: return *record;
      }
    };
    if (method_.kind == Kind::greatest || method_.kind == Kind::least)
      return array_of_keys(merged, method_.kind == Kind::least, dtype_, shape_);
    if (dtypes::complexes.has(dtype_)) return array_of(merged, dtype_, shape_);
    Words answers(results_);
    for (std::size_t i = 0; i < answers.size(); ++i) answers[i] = answer(&merged[i * each]);
    return array_of(answers, dtype_, shape_);
  }

  template <class Function>
  static Words mapped(Words reals, Function function) {
    for (Word& word : reals) word = word_of(function(real_of(word)));
    return reals;
  }

  static Words interleaved(const std::vector<Words>& fields) {
    Words records;
    for (std::size_t i = 0; i < fields[0].size(); ++i) {
      for (const Words& field : fields) records.push_back(field[i]);
    }
    return records;
  }

  const ShardedCall& call_;
  const Method& method_;
  const Shard& shard_;
  const Rows& rows_;
  Dims axes_;
  Dims shape_;
  DType dtype_ = DType::f64;
  std::int64_t results_ = 1;
  /// Of each result, on all ranks.
  std::int64_t terms_ = 1;
  /// The step in a TAD from one row to the next.
  std::int64_t inner_ = 1;
};

}  // namespace

Array run_along_axes(const ShardedCall& call) {
  const Shard* const shard = shard_of(call.operands[0]);
  if (shard == nullptr) refuse_call<ShapeError>(call, "out is sharded, but x isn't. Pass a plain out.");
  const std::optional<std::vector<bool>> reduced = reduced_axes(call);
  if (!reduced) return call.on_parts({shard->part}, {});  // Which says what is wrong.
  const auto* const method = std::ranges::find(methods, call.op, &Method::op);
  if ((*reduced)[shard->axis]) {
    if (method != methods.end()) return ReductionAcross(call, *method, *reduced).run();
    refuse_call<ConfigError>(call,
                             "this isn't done along the sharded axis. Name other axes, or use mpi::gather.");
  }
  const bool keeps_axes = method == methods.end() || option_of(call, "keep_dims", false);
  const auto after =
      std::ranges::subrange(reduced->begin() + static_cast<std::ptrdiff_t>(shard->axis) + 1, reduced->end());
  return run_on_parts(call, {shard->part}, *shard,
                      keeps_axes ? after.size() : std::ranges::count(after, false));
}

}  // namespace opx::mpi
