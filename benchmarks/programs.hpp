#pragma once

#include <span>
#include <vector>

#include "jobs.hpp"

namespace bench {

/// Returns the examples as jobs. The size is an encoder's tokens, the bits of a decoder's weights, or a
/// filter's targets.
std::span<const Job> program_jobs();

/// Counts the multiplications and additions of the encoder's products.
double encoder_flops(const Operands& operands);
/// Returns the matrices that the decoder reads whole for each token.
std::vector<opx::Array> decoder_weights(const Operands& operands);

}  // namespace bench
