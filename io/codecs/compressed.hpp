#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "io/codecs/codecs.hpp"

namespace opx::io {

/// The elements of a dense array, in memory order.
struct Payload {
  const Codec& codec;
  std::vector<std::byte> bytes;
  DType dtype;
  std::int64_t count;
};

/// Returns null unless x is compressed now and covers its whole buffer in C or F order.
std::shared_ptr<const Payload> whole_payload(const Array& x);

/// Does what `compress` does, but its errors name `call`.
Array compress_for(const FileCall& call, const Array& x, std::string_view codec,
                   const CompressOptions& options);

}  // namespace opx::io
