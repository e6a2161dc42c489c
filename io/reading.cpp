#include "io/reading.hpp"

#include <fmt/core.h>

#include <utility>

namespace opx::io {
namespace {

constexpr std::size_t least_expansion = std::size_t{64} << 20U;
constexpr std::size_t expansion_ratio = 100;

}  // namespace

ExpansionLimit::ExpansionLimit(std::optional<std::int64_t> fixed)
    : limit_(fixed ? static_cast<std::size_t>(*fixed) : least_expansion), is_fixed_(fixed.has_value()) {}

void ExpansionLimit::earn(std::size_t packed_bytes) {
  if (!is_fixed_) limit_ += packed_bytes * expansion_ratio;
}

void ExpansionLimit::spend(std::size_t unpacked_bytes, const FileCall& call) {
  if (unpacked_bytes > limit_ - spent_) {
    call.refuse(
        fmt::format("its compressed data expands past the limit of {}. If you trust the file, raise that "
                    "with the option max_expanded_bytes.",
                    is_fixed_ ? fmt::format("{} bytes", limit_) : "64 MiB and 100 times its own size"));
  }
  spent_ += unpacked_bytes;
}

bool Reading::wants(const std::string& name) {
  if (options.name.empty() || options.name == name) return !is_done();
  seen_.push_back(name);
  return false;
}

void Reading::offer(std::string name, Array array) {
  if (!member.empty()) name = std::exchange(member, "");
  if (name.empty()) name = fmt::format("arr_{}", seen_.size() + arrays_.size());
  if (wants(name)) arrays_.push_back({std::move(name), std::move(array)});
}

std::vector<NamedArray> Reading::finish() && {
  if (arrays_.empty() && !seen_.empty())
    call.refuse(
        fmt::format("it has no array named {}. Ask for one of: {}.", excerpt(options.name), excerpts(seen_)));
  if (arrays_.empty() && !(wants_all_ && options.name.empty()))
    call.refuse("it holds no array. Check that it is the right file.");
  return std::move(arrays_);
}

}  // namespace opx::io
