#pragma once

// These are the examples' models as someone writes them who doesn't use `linear`, `attention`, `layer_norm`,
// `gelu` or `fuse`. Their masks add -Inf to the scores.

#include "../examples/decoder.hpp"
#include "../examples/encoder.hpp"

namespace bench {

/// Each does what the model's own `forward` does, with its weights and its cache.
opx::Array plain_forward(const example::Encoder& encoder, const opx::Array& ids);
opx::Array plain_forward(example::Decoder& decoder, const opx::Array& ids);

}  // namespace bench
