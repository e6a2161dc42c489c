// These draws use rejection sampling. They are computed in f64 for every dtype.

namespace draws {

/// Each sampler accepts more than half of its tries, so an element uses all of its blocks less than once in
/// 2^128 times. It is then given a value at the distribution's centre.
inline constexpr int blocks_for_an_element = 256;

inline Block nth_block(const Draw& draw, std::uint64_t index, int n) {
  return block_at(draw, index | static_cast<std::uint64_t>(n) << 56U);
}

/// x must be at least 0, and below 2^63.
inline double whole_part(double x) { return static_cast<double>(static_cast<std::int64_t>(x)); }

/// Uses Marsaglia and Tsang's method (2000).
inline double sample_gamma(const Draw& draw, std::uint64_t index) {
  const double alpha = draw.parameter;
  if (alpha == 0) return 0;
  const double d = (alpha < 1 ? alpha + 1 : alpha) - 1.0 / 3;
  const double c = 1 / (3 * root(d));
  for (int n = 0; n < blocks_for_an_element; n += 2) {
    const double x = standard_normals<double>(nth_block(draw, index, n).words).first;
    const double t = c * x;
    if (t <= -1) continue;
    const Block more = nth_block(draw, index, n + 1);
    const auto u = positive_fraction<double>(more.words);
    // This is written in terms of t, since 1 + t would lose its digits where alpha is large.
    const double growth = t * (3 + t * (3 + t));
    if (u >= 1 - 0.0331 * (x * x) * (x * x) &&
        logarithm(u) >= x * x / 2 + d * (3 * logarithm_above_one(t) - growth)) {
      continue;
    }
    const double value = d * ((1 + t) * (1 + t) * (1 + t));
    if (alpha >= 1) return draw.scale * value;
    const double power = -standard_exponential<double>(more.words + 2) / alpha;
    const double decay = power_of_e(power);
    if (draw.scale <= 1 || (decay >= 0x1p-1022 && value * decay >= 0x1p-1022))
      return draw.scale * (value * decay);
    // The scale may bring a draw that has vanished back into range, so the decay is applied in two halves.
    const double half = power_of_e(power / 2);
    return draw.scale * half * value * half;
  }
  return draw.scale * alpha;
}

/// The logarithm of the probability that Poisson's distribution gives to k. As in Loader (2000), it is taken
/// from Stirling's series, in a form in which no large terms cancel. The mean is 10 or more.
inline double log_poisson(double k, double mean) {
  if (k < 16) {
    double term = 1;
    for (int factor = 1; factor <= k; ++factor) term *= mean / factor;
    return logarithm(term) - mean;
  }
  const double beyond_stirling = polynomial(1 / (k * k), 1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680) / k;
  const double s = (k - mean) / (k + mean);
  const double deviance = std::abs(s) < 0.1 ? (k - mean) * s + 2 * k * s * (s * s) * odd_series<3, 17>(s * s)
                                            : k * logarithm(k / mean) + (mean - k);
  return -deviance - beyond_stirling - logarithm(6.283185307179586 * k) / 2;
}

/// Counts up from 0 until the probabilities add up to more than a uniform draw. The mean is below 10. The
/// probability of 0 is `first`, and that of k is the one before times (rate - slope * (k - 1)) / k.
inline double sample_by_counting(const Draw& draw, std::uint64_t index, double first, double rate,
                                 double slope) {
  for (int n = 0; n < blocks_for_an_element; ++n) {
    auto u = fraction<double>(nth_block(draw, index, n).words);
    double term = first;
    // Rounding may leave a little of u when the terms have run out.
    for (int k = 0; k < 100 && term > 0; ++k) {
      if (u < term) return k;
      u -= term;
      term *= (rate - slope * k) / (k + 1);
    }
  }
  return 0;
}

/// A try of Hoermann's transformed rejection (1993): a candidate under a hat with the parameters a and b.
struct Candidate {
  Candidate(const Block& block, double a, double b) : height(positive_fraction<double>(block.words + 2)) {
    const double u = (fraction<double>(block.words) - 0.5) + 0x1p-54;
    margin = 0.5 - std::abs(u);
    distance = (2 * a / margin + b) * u;
    slope = a / (margin * margin) + b;
  }

  double height;
  /// The distance of the uniform draw from the nearer end of its range.
  double margin;
  /// The candidate's signed distance from the hat's centre.
  double distance;
  double slope;
};

/// Uses Hoermann's PTRS where the mean is 10 or more.
inline double sample_poisson(const Draw& draw, std::uint64_t index) {
  const double mean = draw.parameter;
  if (mean < 10) return sample_by_counting(draw, index, power_of_e(-mean), mean, 0);
  const double b = 0.931 + 2.53 * root(mean);
  const double a = -0.059 + 0.02483 * b;
  for (int n = 0; n < blocks_for_an_element; ++n) {
    const Candidate candidate(nth_block(draw, index, n), a, b);
    const double position = candidate.distance + mean + 0.43;
    if (position < 0 || position > 0x1p53) continue;
    const double k = whole_part(position);
    if (candidate.margin >= 0.07 && candidate.height <= 0.9277 - 3.6224 / (b - 2)) return k;
    const double hat = (1.1239 + 1.1328 / (b - 3.4)) / candidate.slope;
    if (logarithm(candidate.height * hat) <= log_poisson(k, mean)) return k;
  }
  return whole_part(mean);
}

/// Uses Hoermann's BTRS where the mean is 10 or more. p must be at most 1/2.
inline double sample_rarer_outcome(const Draw& draw, std::uint64_t index, double p) {
  const double trials = draw.parameter;
  const double mean = trials * p;
  if (mean < 10) {
    const double odds = p / (1 - p);
    return sample_by_counting(draw, index, power_of_e(trials * logarithm_above_one(-p)), trials * odds, odds);
  }
  const double deviation = root(mean * (1 - p));
  const double b = 1.15 + 2.53 * deviation;
  const double a = -0.0873 + 0.0248 * b + 0.01 * p;
  const double mode = whole_part(mean + p);
  // But for a constant, a binomial probability is a Poisson one of the successes times one of the failures.
  const auto log_weight = [&](double k) {
    return log_poisson(k, mean) + log_poisson(trials - k, trials - mean);
  };
  for (int n = 0; n < blocks_for_an_element; ++n) {
    const Candidate candidate(nth_block(draw, index, n), a, b);
    const double position = candidate.distance + mean + 0.5;
    if (position < 0 || position >= trials + 1) continue;
    const double k = whole_part(position);
    if (candidate.margin >= 0.07 && candidate.height <= 0.92 - 4.2 / b) return k;
    const double hat = (2.83 + 5.1 / b) * deviation / candidate.slope;
    if (logarithm(candidate.height * hat) <= log_weight(k) - log_weight(mode)) return k;
  }
  return mode;
}

/// Draws from the gamma, Poisson or binomial distribution. Only the binomial uses `probability`.
inline double sample(const Draw& draw, std::uint64_t index, double probability) {
  if (draw.distribution == Distribution::gamma) return sample_gamma(draw, index);
  if (draw.distribution == Distribution::poisson) return sample_poisson(draw, index);
  const bool mostly_succeeds = probability > 0.5;
  const double rarer = sample_rarer_outcome(draw, index, mostly_succeeds ? 1 - probability : probability);
  return mostly_succeeds ? draw.parameter - rarer : rarer;
}

}  // namespace draws
