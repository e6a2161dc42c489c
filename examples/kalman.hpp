// A Kalman filter in the default dtype. tracking.cpp runs it, and the benchmarks time it.
#pragma once

#include <opx/opx.hpp>

namespace example {

using opx::Array;
using opx::linalg::gemm, opx::linalg::potrf, opx::linalg::potrs;

// The state is a column of 3 positions and 3 velocities. A random acceleration acts during each step, and a
// sensor sees the position.
struct Motion {
  static constexpr double dt = 0.1;
  Array f = opx::eye(6) + opx::diag(opx::full({3}, dt), {.k = 3});
  Array g = opx::concatenate({opx::eye(3) * (dt * dt / 2), opx::eye(3) * dt});
  Array q = opx::linalg::syrk(g);
  Array h = opx::eye(6).slice(0, {.stop = 3});
};

// Takes measurements of shape [steps, ..., 3, 1] and their noise's deviation, [..., 1, 1]. Returns the
// estimate of the last state, [..., 6, 1]. The axes in the middle are a batch, and there may be none.
inline Array kalman_filter(const Motion& motion, const Array& measurements, const Array& noise) {
  const auto& [f, g, q, h] = motion;
  const Array r = noise * noise * opx::eye(3);
  Array x = opx::zeros({6, 1});
  Array p = opx::eye(6) * 100;
  for (const Array& z : measurements.unstack()) {
    x = gemm(f, x);
    p = gemm(gemm(f, p), f.transpose()) + q;
    const Array hp = gemm(h, p);
    const Array gain = potrs(potrf(gemm(hp, h.transpose()) + r), hp).swapaxes(-1, -2);
    x = x + gemm(gain, z - gemm(h, x));
    p = p - gemm(gain, hp);
  }
  return x;
}

}  // namespace example
