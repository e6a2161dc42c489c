// These draws take a fixed number of words. Highway makes the words, and the compiler vectorises the rest.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/random/kernels.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include <algorithm>
#include <array>

#include "backends/cpu/random/kernels.hpp"
#include "support/arithmetic.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using draws::Distribution;
using draws::Draw;

using WideTag = hn::ScalableTag<std::uint64_t>;
using Wide = hn::Vec<WideTag>;
constexpr std::int64_t lanes = hn::MaxLanes(WideTag());

/// Computes `draws::block_at` for one block in each lane. A word is the low half of its lane; the high half
/// may hold anything.
struct Blocks {
  HWY_INLINE Blocks(const Draw& draw, std::uint64_t number)
      : first(hn::Iota(WideTag(), number)),
        second(hn::ShiftRight<32>(first)),
        third(hn::Set(WideTag(), draw.counter)),
        fourth(hn::ShiftRight<32>(third)) {}

  static HWY_INLINE Wide product(Wide word, std::uint32_t multiplier) {
    const hn::ScalableTag<std::uint32_t> words;
    return hn::MulEven(hn::BitCast(words, word), hn::Set(words, multiplier));
  }
  static HWY_INLINE Wide joined(Wide low, Wide high) {
    return (low & hn::Set(WideTag(), 0xFFFFFFFFU)) | hn::ShiftLeft<32>(high);
  }

  HWY_INLINE void mix(Wide low_key, Wide high_key) {
    const Wide left = product(first, draws::first_multiplier);
    const Wide right = product(third, draws::third_multiplier);
    first = hn::ShiftRight<32>(right) ^ (second ^ low_key);
    third = hn::ShiftRight<32>(left) ^ (fourth ^ high_key);
    second = right;
    fourth = left;
  }

  HWY_INLINE void store(std::uint32_t* words) const {
    std::uint64_t pairs[2 * lanes];
    hn::StoreInterleaved2(joined(first, second), joined(third, fourth), WideTag(), pairs);
    hwy::CopyBytes<sizeof pairs>(pairs, words);
  }

  Wide first;
  Wide second;
  Wide third;
  Wide fourth;
};

constexpr std::int64_t piece_blocks = 128;
constexpr std::int64_t piece_words = piece_blocks * draws::block_words;
using Words = std::array<std::uint32_t, piece_words>;

/// The keys of all rounds. They are made out of line, or g++ would recompute them for every vector of blocks.
struct Keys {
  HWY_NOINLINE explicit Keys(std::uint64_t seed) {
    for (std::uint32_t round = 0; round < draws::philox_rounds; ++round) {
      low[round] = hn::Set(WideTag(), draws::low_word(seed) + round * draws::low_key_step);
      high[round] = hn::Set(WideTag(), draws::high_word(seed) + round * draws::high_key_step);
    }
  }

  Wide low[draws::philox_rounds];
  Wide high[draws::philox_rounds];
};

/// Makes at least `count` blocks. Two vectors go together, since each round must wait for the one before.
HWY_NOINLINE void make_blocks(const Draw& draw, std::int64_t first, std::int64_t count, Words& words) {
  static_assert(piece_blocks % (2 * lanes) == 0);
  const Keys keys(draw.seed);
  for (std::int64_t i = 0; i < count; i += 2 * lanes) {
    Blocks earlier(draw, first + i);
    Blocks later(draw, first + i + lanes);
    for (std::uint32_t round = 0; round < draws::philox_rounds; ++round) {
      earlier.mix(keys.low[round], keys.high[round]);
      later.mix(keys.low[round], keys.high[round]);
    }
    earlier.store(&words[i * draws::block_words]);
    later.store(&words[(i + lanes) * draws::block_words]);
  }
}

/// Part of a span. It may start inside a block, and then `skipped` elements' words come before its own.
struct Piece {
  std::int64_t start;
  std::int64_t count;
  std::int64_t skipped;
};

template <class Kernel>
void draw_span(const RandomPlan& plan, const DrawSpan& span) {
  constexpr std::int64_t in_a_block = draws::block_words / Kernel::words_each;
  const Draw draw = plan.draw;  // A local copy can't alias the stores.
  HWY_ALIGN_MAX Words words;
  for (std::int64_t start = 0; start < span.count;) {
    const std::int64_t index = span.first_index + start;
    const std::int64_t skipped = index % in_a_block;
    const std::int64_t count = std::min(span.count - start, piece_blocks * in_a_block - skipped);
    make_blocks(plan.draw, index / in_a_block, divide_up(skipped + count, in_a_block), words);
    Kernel::run(draw, words.data(), span, {start, count, skipped});
    start += count;
  }
}

template <Distribution distribution, class T>
struct Continuous {
  static constexpr int words_each = draws::words_in<T>;

  static HWY_INLINE void run(const Draw& draw, const std::uint32_t* words, const DrawSpan& span,
                             Piece piece) {
    T* const z = reinterpret_cast<T*>(span.z) + piece.start;
    if constexpr (draws::comes_in_pairs(distribution)) {
      HWY_ALIGN_MAX std::array<T, piece_words / words_each> values;
      const std::int64_t pairs = divide_up(piece.skipped + piece.count, 2);
      for (std::int64_t i = 0; i < pairs; ++i) {
        const draws::Pair<T> pair = draws::continuous_pair<T>(distribution, draw, words + 2 * i * words_each);
        values[2 * i] = pair.first;
        values[2 * i + 1] = pair.second;
      }
      std::copy_n(values.data() + piece.skipped, piece.count, z);
    } else {
      words += piece.skipped * words_each;
      for (std::int64_t i = 0; i < piece.count; ++i)
        z[i] = draws::continuous<T>(distribution, draw, words + i * words_each);
    }
  }
};

template <Distribution distribution, class T>
struct Toss {
  static constexpr int words_each = 1;

  static HWY_INLINE void run(const Draw& draw, const std::uint32_t* words, const DrawSpan& span,
                             Piece piece) {
    const T* const x = reinterpret_cast<const T*>(span.x) + piece.start;
    const T* const y =
        distribution == Distribution::merge ? reinterpret_cast<const T*>(span.y) + piece.start : x;
    T* const z = reinterpret_cast<T*>(span.z) + piece.start;
    words += piece.skipped;
    for (std::int64_t i = 0; i < piece.count; ++i)
      z[i] = draws::tossed(distribution, draw, draws::succeeds(words[i], draw.probability), x[i], y[i]);
  }
};

struct Bernoulli {
  static constexpr int words_each = 1;

  static HWY_INLINE void run(const Draw& draw, const std::uint32_t* words, const DrawSpan& span,
                             Piece piece) {
    std::uint8_t* const z = reinterpret_cast<std::uint8_t*>(span.z) + piece.start;
    words += piece.skipped;
    if (span.x == nullptr) {
      for (std::int64_t i = 0; i < piece.count; ++i)
        z[i] = draws::succeeds(words[i], draw.probability) ? 1 : 0;
      return;
    }
    const double* const p = reinterpret_cast<const double*>(span.x) + piece.start;
    for (std::int64_t i = 0; i < piece.count; ++i) z[i] = draws::succeeds(words[i], p[i]) ? 1 : 0;
  }
};

struct Integers {
  static constexpr int words_each = draws::block_words;

  static HWY_INLINE void run(const Draw& draw, const std::uint32_t* words, const DrawSpan& span,
                             Piece piece) {
    std::uint64_t* const z = reinterpret_cast<std::uint64_t*>(span.z) + piece.start;
    for (std::int64_t i = 0; i < piece.count; ++i)
      z[i] = draw.least + draws::integer_up_to(draw.range, words + i * words_each);
  }
};

template <class T>
DrawKernel draw_in(Distribution distribution) {
  using enum Distribution;
  switch (distribution) {
    case uniform: return draw_span<Continuous<uniform, T>>;
    case normal: return draw_span<Continuous<normal, T>>;
    case lognormal: return draw_span<Continuous<lognormal, T>>;
    case truncated_normal: return draw_span<Continuous<truncated_normal, T>>;
    case exponential: return draw_span<Continuous<exponential, T>>;
    case dropout: return draw_span<Toss<dropout, T>>;
    case dropout_inverted: return draw_span<Toss<dropout_inverted, T>>;
    case alpha_dropout: return draw_span<Toss<alpha_dropout, T>>;
    case merge: return draw_span<Toss<merge, T>>;
    case bernoulli: return draw_span<Bernoulli>;
    default: return draw_span<Integers>;
  }
}

DrawKernel find_draw(Distribution distribution, DType compute) {
  return compute == DType::f32 ? draw_in<float>(distribution) : draw_in<double>(distribution);
}

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(find_draw);

DrawKernel draw_kernel(draws::Distribution distribution, DType compute) {
  return HWY_DYNAMIC_DISPATCH(find_draw)(distribution, compute);
}

}  // namespace opx::cpu
#endif
