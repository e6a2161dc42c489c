// The generator, and the draws that take a fixed number of its words. docs/random.md gives the stream.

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

/// These are `continuous_pair`'s.
constexpr bool is_continuous(Distribution distribution) { return distribution <= Distribution::exponential; }
/// These are `tossed`'s.
constexpr bool is_toss(Distribution distribution) {
  return !is_continuous(distribution) && distribution <= Distribution::merge;
}

/// All that fixes a call's draws, but for its arrays.
struct Draw {
  Distribution distribution = Distribution::uniform;
  std::uint64_t seed = 0;
  std::uint64_t counter = 0;
  /// A standard draw, or what `alpha_dropout` keeps, is multiplied by the one, and the other is added.
  double scale = 1;
  double offset = 0;
  /// Unless x has one for each element.
  double probability = 0;
  /// Uniform's greatest value, gamma's alpha, Poisson's mean, the binomial's n, or `alpha_prime`.
  double parameter = 0;
  /// Integers run from `least` to `least + range`, in two's complement.
  std::uint64_t least = 0;
  std::uint64_t range = 0;
};

/// Philox 4x32-10 (Salmon, Moraes, Dror and Shaw, 2011).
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

/// A word's top bits. By way of `int`, since vector instructions convert only that.
template <class T>
__attribute__((always_inline)) inline T top_bits(std::uint32_t word, unsigned count) {
  return static_cast<T>(static_cast<int>(word >> (32 - count)));
}

/// In [0, 1), with 24 or 53 bits.
template <class T>
__attribute__((always_inline)) inline T fraction(const std::uint32_t* words) {
  if constexpr (is_single<T>) {
    return top_bits<T>(words[0], 24) * 0x1p-24F;
  } else {
    return top_bits<T>(words[0], 27) * 0x1p-27 + top_bits<T>(words[1], 26) * 0x1p-53;
  }
}

/// In (0, 1], for a logarithm. A float takes more bits than it can hold, so that tails reach further.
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

/// Box and Muller's.
template <class T>
__attribute__((always_inline)) inline Pair<T> standard_normals(const std::uint32_t* words) {
  const T radius = root(2 * standard_exponential<T>(words));
  const Pair<T> direction = on_circle(fraction<T>(words + words_in<T>));
  return {radius * direction.first, radius * direction.second};
}

/// The draws that need no partner.
template <class T>
__attribute__((always_inline)) inline T continuous(Distribution distribution, const Draw& draw,
                                                   const std::uint32_t* words) {
  const auto scale = static_cast<T>(draw.scale);
  const auto offset = static_cast<T>(draw.offset);
  if (distribution == Distribution::exponential) return scale * standard_exponential<T>(words);
  const T u = fraction<T>(words);
  if (distribution == Distribution::truncated_normal) return scale * cut_normal_quantile(u) + offset;
  const T value = scale * u + offset;
  const auto greatest = static_cast<T>(draw.parameter);
  return value > greatest ? greatest : value;
}

constexpr bool comes_in_pairs(Distribution distribution) {
  return distribution == Distribution::normal || distribution == Distribution::lognormal;
}

/// An element with an even index and the next, from the words of both.
template <class T>
__attribute__((always_inline)) inline Pair<T> continuous_pair(Distribution distribution, const Draw& draw,
                                                              const std::uint32_t* words) {
  if (!comes_in_pairs(distribution))
    return {continuous<T>(distribution, draw, words), continuous<T>(distribution, draw, words + words_in<T>)};
  const Pair<T> standard = standard_normals<T>(words);
  const T first = static_cast<T>(draw.scale) * standard.first + static_cast<T>(draw.offset);
  const T second = static_cast<T>(draw.scale) * standard.second + static_cast<T>(draw.offset);
  if (distribution == Distribution::normal) return {first, second};
  return {power_of_e(first), power_of_e(second)};
}

/// Whether (word + 1/2) / 2^32 is below the probability. It is the same for every dtype.
__attribute__((always_inline)) inline bool succeeds(std::uint32_t word, double probability) {
  return static_cast<double>(static_cast<int>(word ^ 0x80000000U)) < probability * 0x1p32 - (0x1p31 + 0.5);
}

/// The draws that one success or failure decides.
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
  return static_cast<T>(draw.scale) * (success ? x : dropped) + static_cast<T>(draw.offset);
}

/// From 0 to `range`: the block as a fraction of 128 bits, times `range + 1`. So no value is favoured by more
/// than 1 part in 2^64, and none need be rejected.
__attribute__((always_inline)) inline std::uint64_t integer_up_to(std::uint64_t range,
                                                                  const std::uint32_t* words) {
  const std::uint64_t low = low_word(range);
  const std::uint64_t high = high_word(range);
  std::uint64_t carried = 0;
  for (int i = block_words - 1; i >= 0; --i)
    carried = high * words[i] + high_word(carried) + high_word((low + 1) * words[i] + low_word(carried));
  return carried;
}

/// `choice`'s. `totals` is null, or the running sums of the probabilities, of which the last is 1.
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
