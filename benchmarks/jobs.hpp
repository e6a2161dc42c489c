#pragma once

#include <cstdint>
#include <string_view>

#include <opx/array.hpp>

#include "eigen_kernels.hpp"

namespace bench {

/// Seeded operands. `out` has the result's form, whether or not the job writes there.
struct Operands {
  opx::Array x;
  opx::Array y;
  opx::Array out;
};

/// Something to compute, with the best way in opx and in Eigen. peers/ has NumPy's and PyTorch's, by name.
struct Job {
  std::string_view name;
  Operands (*operands)(std::int64_t size);
  opx::Array (*in_opx)(const Operands&);
  /// This is null if Eigen doesn't run the job.
  eigen::Kernel in_eigen = nullptr;
  /// How far two right answers may differ, as a share of the largest element of one.
  double tolerance = 0;
  /// The job's work as a share of a gemm of x with itself, or 0 if memory bounds the job.
  double share_of_gemm = 0;
  /// This is a second way in opx, or null. The faster one races, as a peer's fastest idiom does.
  opx::Array (*also_in_opx)(const Operands&) = nullptr;
  /// A call has this many steps, and the times are those of one.
  int steps = 1;
  /// The name that `model_folder` has for the job's model, if it needs one.
  std::string_view model{};
};

/// Finds a job of jobs.cpp or programs.cpp.
const Job& job_named(std::string_view name);

struct Problem : Operands {
  const Job* job;
};

}  // namespace bench
