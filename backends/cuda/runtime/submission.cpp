#include "backends/cuda/runtime/submission.hpp"

#include <fmt/format.h>

#include <cstring>
#include <limits>
#include <utility>

namespace opx::cuda {

Submission::Submission(Gpu& gpu, const RunOptions& options)
    : gpu_(gpu),
      watch_(options.watch),
      trace_(options.trace),
      ticket_(options.timed || options.watch.any() ? std::make_unique<GpuTicket>(gpu, options.timed)
                                                   : nullptr),
      span_(trace_ != nullptr ? std::make_unique<SpanTicket>(gpu) : nullptr),
      exclusive_(gpu) {}

Submission::~Submission() {
  for (Block& block : scratch_) gpu_.pool.give_back(std::move(block));
}

std::byte* Submission::use(GpuBuffer& buffer, Access access) {
  buffer.order(access);
  return buffer.address();
}

void* Submission::use(const View& view, Access access) {
  return view.buffer == nullptr ? nullptr
                                : use(GpuBuffer::of(view), access) + view.offset * size_of(view.dtype);
}

std::byte* Submission::scratch(std::size_t bytes) {
  scratch_.reserve(scratch_.size() + 1);
  return reinterpret_cast<std::byte*>(scratch_.emplace_back(gpu_.pool.take(bytes)).address);
}

Checker Submission::checker(Operands operands) {
  return watch_.any() ? ticket_->checker(watch_, operands) : Checker{};
}

CUfunction Submission::kernel(const KernelId& id) {
  CUfunction function = nullptr;
  gpu_.pool.freeing_idle_memory([&] { function = gpu_.kernels.get(id); });
  return function;
}

CUstream Submission::stream() {
  CUstream current = gpu_.streams.current()->stream;
  if (span_) span_->begin(current);
  if (ticket_) ticket_->begin(current);
  return current;
}

void Submission::launch(CUfunction kernel, std::int64_t blocks, const void* arguments) {
  if (blocks > std::numeric_limits<std::int32_t>::max()) {
    throw DeviceFault(fmt::format(
        "it would take {} blocks of threads, and a launch has fewer than 2^31. Work in slices.", blocks));
  }
  void* parameter = const_cast<void*>(arguments);  // The driver only copies it.
  // A launch may take memory for the threads' stacks.
  gpu_.pool.freeing_idle_memory([&] {
    driver().launch(kernel, static_cast<unsigned>(blocks), 1, 1, block_threads, 1, 1, 0, stream(), &parameter,
                    nullptr);
  });
}

void Submission::write(std::byte* target, const std::byte* source, std::size_t bytes) {
  WriteArguments arguments{};
  static_assert(sizeof arguments.bytes >= most_queued_upload_bytes);
  CUfunction writer = kernel({&write_skeleton});
  for (std::size_t done = 0; done < bytes; done += sizeof arguments.bytes) {
    const std::size_t piece = std::min(bytes - done, sizeof arguments.bytes);
    arguments.target = reinterpret_cast<unsigned char*>(target + done);
    arguments.size = static_cast<int>(piece);
    std::memcpy(arguments.bytes, source + done, piece);
    launch(writer, 1, arguments);
  }
}

void Submission::clear(std::byte* target, std::size_t bytes) {
  driver().set_bytes(reinterpret_cast<CUdeviceptr>(target), 0, bytes, stream());
}

std::unique_ptr<GpuTicket> Submission::finish() {
  if (ticket_) ticket_->end(gpu_.streams.current()->stream);
  if (span_) {
    span_->end(gpu_.streams.current()->stream);
    trace_->emplace_back(std::move(span_));
  }
  return std::move(ticket_);
}

}  // namespace opx::cuda
