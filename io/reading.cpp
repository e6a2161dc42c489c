#include "io/reading.hpp"

#include <fmt/format.h>

#include <utility>

#include "io/names.hpp"

namespace opx::io {
namespace {

/// An identity matrix, a mask or one-hot labels pack to almost nothing, so no ratio alone would admit them.
constexpr std::size_t least_expansion = std::size_t{2} << 30U;
constexpr std::size_t expansion_ratio = 100;

}  // namespace

ExpansionLimit::ExpansionLimit(std::optional<std::int64_t> fixed)
    : limit_(fixed ? static_cast<std::size_t>(*fixed) : least_expansion), is_final_(fixed.has_value()) {}

void ExpansionLimit::earn(std::size_t packed_bytes) {
  if (!is_final_) limit_ += packed_bytes * expansion_ratio;
}

void ExpansionLimit::earn_all(std::size_t packed_bytes) {
  earn(packed_bytes);
  is_final_ = true;
}

void ExpansionLimit::spend(std::size_t unpacked_bytes, const FileCall& call) {
  if (unpacked_bytes > limit_ - spent_) refuse(call);
  spent_ += unpacked_bytes;
}

void ExpansionLimit::check_claim(std::size_t unpacked_bytes, const FileCall& call) const {
  if (is_final_ && unpacked_bytes > limit_) refuse(call);
}

void ExpansionLimit::refuse(const FileCall& call) const {
  call.refuse(
      fmt::format("its compressed data expands past the limit of {} bytes. If you trust the file, raise that "
                  "with the option max_expanded_bytes.",
                  limit_));
}

void Reading::check_choice(const std::vector<std::string>& names) const {
  if (wants_all_ || !options.name.empty() || names.size() < 2) return;
  call.refuse(fmt::format("it holds {} arrays: {}. Pick one with the option name of load, or use load_all.",
                          names.size(), excerpts(names)));
}

bool Reading::wants_member(const std::string& name) {
  if (options.name.empty() || options.name == name || options.name.starts_with(name + '/')) return true;
  names_.push_back(name);
  return false;
}

bool Reading::is_done() const {
  return !options.name.empty() && !arrays_.empty() && container.member.empty();
}

std::string Reading::full_name(std::string name, std::size_t place) const {
  const bool takes_members_name = !container.member.empty() && name.empty() && place == 0;
  if (name.empty()) name = fmt::format("arr_{}", place);
  if (!container.member.empty()) name = takes_members_name ? container.member : container.member + '/' + name;
  return name;
}

void Reading::offer(std::string name, Array array) {
  name = full_name(std::move(name), container.arrays_read++);
  names_.push_back(name);
  if (options.name.empty() ? wants_all_ || arrays_.empty() : options.name == name)
    arrays_.push_back({std::move(name), std::move(array)});
}

void Reading::warn(std::string_view loss) {
  warnings.push_back(fmt::format("{} at {}: {}", call.asked, to_string(call.site), loss));
}

std::vector<NamedArray> Reading::take_arrays() {
  check_choice(names_);
  if (arrays_.empty() && !names_.empty()) call.refuse(missing_name_problem(options.name, names_));
  if (arrays_.empty() && !(wants_all_ && options.name.empty()))
    call.refuse("it holds no array. Check that it is the right file.");
  if (arrays_.size() > 1 && !wants_all_)
    call.refuse(fmt::format("{} of its arrays are named {}. Use load_all, which gives each.", arrays_.size(),
                            excerpt(options.name)));
  return std::move(arrays_);
}

}  // namespace opx::io
