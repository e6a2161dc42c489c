#pragma once

#include <nlohmann/json_fwd.hpp>

namespace opx {

/// `nlohmann::json` and `ordered_json` as types of opx's own, for json.hpp to specialise. Only the last
/// parameter differs, which is for binary formats.
template <template <class, class, class...> class Object>
using BasicJson = nlohmann::basic_json<Object, std::vector, std::string, bool, std::int64_t, std::uint64_t,
                                       double, std::allocator, nlohmann::adl_serializer, std::vector<char>>;

using SortedJson = BasicJson<std::map>;
using OrderedJson = BasicJson<nlohmann::ordered_map>;

}  // namespace opx
