// These are the generator and the draws that take a fixed number of words. opx/random.hpp gives the stream.

namespace draws {

enum class Distribution : std::uint8_t {
  uniform,
  normal,
  lognormal,
  truncated_normal,
  exponential,

  bernoulli,
  dropout,
  dropout_inverted,
  alpha_dropout,
  merge,

  randint,
  choice,
  gamma,
  poisson,
  binomial,
};

/// Whether `continuous_pair` draws from this distribution.
constexpr bool is_continuous(Distribution distribution) { return distribution <= Distribution::exponential; }
/// Whether `tossed` draws from this distribution.
constexpr bool is_toss(Distribution distribution) {
  return !is_continuous(distribution) && distribution <= Distribution::merge;
}

/// Everything but the arrays that determines a call's draws.
struct Draw {
  Distribution distribution = Distribution::uniform;
  std::uint64_t seed = 0;
  std::uint64_t counter = 0;
  /// A standard draw, or what `alpha_dropout` keeps, is multiplied by `scale`, and then `offset` is added.
  double scale = 1;
  double offset = 0;
  /// That sum is multiplied by this. It is 2 where `scale` and `offset` were halved to avoid an overflow.
  double magnification = 1;
  /// It applies unless x has a probability for each element.
  double probability = 0;
  /// Uniform's greatest value, gamma's alpha, Poisson's mean, the binomial's n, or `alpha_prime`.
  double parameter = 0;
  /// Integers run from `least` to `least + range`, in two's complement.
  std::uint64_t least = 0;
  std::uint64_t range = 0;
};

/// These are the constants of Philox 4x32-10 (Salmon, Moraes, Dror and Shaw, 2011).
inline constexpr std::uint32_t philox_rounds = 10;
inline constexpr std::uint32_t first_multiplier = 0xD2511F53U;
inline constexpr std::uint32_t third_multiplier = 0xCD9E8D57U;
inline constexpr std::uint32_t low_key_step = 0x9E3779B9U;
inline constexpr std::uint32_t high_key_step = 0xBB67AE85U;
inline constexpr int block_words = 4;

struct Block {
  std::uint32_t words[block_words];
};

constexpr std::uint32_t low_word(std::uint64_t wide) { return static_cast<std::uint32_t>(wide); }
constexpr std::uint32_t high_word(std::uint64_t wide) { return static_cast<std::uint32_t>(wide >> 32U); }

/// A call's blocks are numbered from 0.
inline Block block_at(const Draw& draw, std::uint64_t number) {
  Block block{{low_word(number), high_word(number), low_word(draw.counter), high_word(draw.counter)}};
  for (std::uint32_t round = 0; round < philox_rounds; ++round) {
    const std::uint64_t left = std::uint64_t{block.words[0]} * first_multiplier;
    const std::uint64_t right = std::uint64_t{block.words[2]} * third_multiplier;
    block = {
        {high_word(right) ^ block.words[1] ^ (low_word(draw.seed) + round * low_key_step), low_word(right),
         high_word(left) ^ block.words[3] ^ (high_word(draw.seed) + round * high_key_step), low_word(left)}};
  }
  return block;
}

template <class T>
inline constexpr int words_in = is_single<T> ? 1 : 2;

/// Returns a word's top bits. It goes through `int`, since vector instructions convert only that.
template <class T>
__attribute__((always_inline)) inline T top_bits(std::uint32_t word, unsigned count) {
  return static_cast<T>(static_cast<int>(word >> (32 - count)));
}

/// Returns a number in [0, 1), with 24 or 53 bits.
template <class T>
__attribute__((always_inline)) inline T fraction(const std::uint32_t* words) {
  if constexpr (is_single<T>) {
    return top_bits<T>(words[0], 24) * 0x1p-24F;
  } else {
    return top_bits<T>(words[0], 27) * 0x1p-27 + top_bits<T>(words[1], 26) * 0x1p-53;
  }
}

/// Returns a number in (0, 1], for a logarithm. A float takes more bits than it holds, for longer tails.
template <class T>
__attribute__((always_inline)) inline T positive_fraction(const std::uint32_t* words) {
  if constexpr (is_single<T>) {
    return (top_bits<T>(words[0], 31) + 0.5F) * 0x1p-31F;
  } else {
    return fraction<T>(words) + 0x1p-53;
  }
}

template <class T>
__attribute__((always_inline)) inline T standard_exponential(const std::uint32_t* words) {
  return 0 - logarithm(positive_fraction<T>(words));  // A negation would give -0.
}

/// Uses the Box-Muller transform.
template <class T>
__attribute__((always_inline)) inline Pair<T> standard_normals(const std::uint32_t* words) {
  const T radius = root(2 * standard_exponential<T>(words));
  const Pair<T> direction = on_circle(fraction<T>(words + words_in<T>));
  return {radius * direction.first, radius * direction.second};
}

template <class T>
__attribute__((always_inline)) inline T scaled_and_shifted(const Draw& draw, T standard) {
  return (static_cast<T>(draw.scale) * standard + static_cast<T>(draw.offset)) *
         static_cast<T>(draw.magnification);
}

/// Makes the continuous draws that don't come in pairs.
template <class T>
__attribute__((always_inline)) inline T continuous(Distribution distribution, const Draw& draw,
                                                   const std::uint32_t* words) {
  if (distribution == Distribution::exponential)
    return static_cast<T>(draw.scale) * standard_exponential<T>(words);
  const T u = fraction<T>(words);
  if (distribution == Distribution::truncated_normal) return scaled_and_shifted(draw, cut_normal_quantile(u));
  const T value = scaled_and_shifted(draw, u);
  const auto greatest = static_cast<T>(draw.parameter);
  return value > greatest ? greatest : value;
}

constexpr bool comes_in_pairs(Distribution distribution) {
  return distribution == Distribution::normal || distribution == Distribution::lognormal;
}

/// Draws an element with an even index and the next one, from the words of both.
template <class T>
__attribute__((always_inline)) inline Pair<T> continuous_pair(Distribution distribution, const Draw& draw,
                                                              const std::uint32_t* words) {
  if (!comes_in_pairs(distribution))
    return {continuous<T>(distribution, draw, words), continuous<T>(distribution, draw, words + words_in<T>)};
  const Pair<T> standard = standard_normals<T>(words);
  const T first = scaled_and_shifted(draw, standard.first);
  const T second = scaled_and_shifted(draw, standard.second);
  if (distribution == Distribution::normal) return {first, second};
  return {power_of_e(first), power_of_e(second)};
}

/// Whether (word + 1/2) / 2^32 is below the probability. It is the same for every dtype.
__attribute__((always_inline)) inline bool succeeds(std::uint32_t word, double probability) {
  return static_cast<double>(static_cast<int>(word ^ 0x80000000U)) < probability * 0x1p32 - (0x1p31 + 0.5);
}

/// Makes the draws that one success or failure decides.
template <class T>
__attribute__((always_inline)) inline T tossed(Distribution distribution, const Draw& draw, bool success, T x,
                                               T y) {
  if (distribution == Distribution::bernoulli) return success ? 1 : 0;
  if (distribution == Distribution::dropout) return success ? x : 0;
  if (distribution == Distribution::merge) return success ? y : x;
  if (distribution == Distribution::dropout_inverted) {
    const T scaled = x / static_cast<T>(draw.probability);
    return success ? scaled : 0;
  }
  const auto dropped = static_cast<T>(draw.parameter);
  return scaled_and_shifted(draw, success ? x : dropped);
}

/// Returns an integer from 0 to `range`: the block as a fraction of 128 bits, times `range + 1`. So no value
/// is favoured by more than 1 part in 2^64, and none need be rejected.
__attribute__((always_inline)) inline std::uint64_t integer_up_to(std::uint64_t range,
                                                                  const std::uint32_t* words) {
  const std::uint64_t low = low_word(range);
  const std::uint64_t high = high_word(range);
  std::uint64_t carried = 0;
  for (int i = block_words - 1; i >= 0; --i)
    carried = high * words[i] + high_word(carried) + high_word((low + 1) * words[i] + low_word(carried));
  return carried;
}

/// Picks a position for `choice`. `totals` is null, or the running sums of the probabilities, ending in 1.
inline std::int64_t chosen_position(const Draw& draw, std::uint64_t index, const double* totals) {
  const Block block = block_at(draw, index);
  if (totals == nullptr) return static_cast<std::int64_t>(integer_up_to(draw.range, block.words));
  const auto u = fraction<double>(block.words);
  std::uint64_t low = 0;
  for (std::uint64_t high = draw.range; low < high;) {
    const std::uint64_t middle = (low + high) / 2;
    if (totals[middle] > u) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return static_cast<std::int64_t>(low);
}

}  // namespace draws
