#include "opx/error.hpp"

#include <fmt/format.h>

#include <utility>

#include "support/common/plain_text.hpp"

namespace opx {

Error::Error(std::string_view message) : std::runtime_error(plain_lines(message)) {}

void Dims::refuse_position(std::int64_t position) const {
  throw ShapeError(fmt::format("Dims {} has no entry {}: it has {}. Check rank() or size() first.",
                               to_string(*this), position, size()));
}

struct Panic::Details {
  std::string op;
  std::string file;  // This is a copy, since the plug-in that holds the original may be unloaded.
  std::string function;
  int line;
  std::int64_t nan_count;
  std::int64_t inf_count;
  Dims index;
  std::int64_t negative_inf_count;
  std::string cause;
  std::string source;
};

Panic::Panic(const std::string& message, std::string op, Site where, std::int64_t nan_count,
             std::int64_t inf_count, Dims index, std::int64_t negative_inf_count, std::string cause,
             std::string source)
    : Error(message),
      details_(std::make_shared<Details>(Details{std::move(op), where.file, where.function, where.line,
                                                 nan_count, inf_count, std::move(index), negative_inf_count,
                                                 std::move(cause), std::move(source)})) {}

const std::string& Panic::op() const { return details_->op; }

std::int64_t Panic::nan_count() const { return details_->nan_count; }

std::int64_t Panic::inf_count() const { return details_->inf_count; }

std::int64_t Panic::negative_inf_count() const { return details_->negative_inf_count; }

const Dims& Panic::index() const { return details_->index; }

const std::string& Panic::cause() const { return details_->cause; }

const std::string& Panic::source() const { return details_->source; }

Site Panic::where() const { return {details_->file.c_str(), details_->line, details_->function.c_str()}; }

}  // namespace opx
