#pragma once

/// @file
/// Includes the whole of opx, except for MPI and the opt-in headers that need another library. It also
/// includes `<iostream>`, so that a program can print arrays.

#include <cstdint>
#include <iostream>

#include "opx/array.hpp"
#include "opx/compression.hpp"
#include "opx/condition.hpp"
#include "opx/config.hpp"
#include "opx/creation.hpp"
#include "opx/cuda.hpp"
#include "opx/device.hpp"
#include "opx/dims.hpp"
#include "opx/distance.hpp"
#include "opx/dtype.hpp"
#include "opx/elementwise.hpp"
#include "opx/error.hpp"
#include "opx/execute.hpp"
#include "opx/fuse.hpp"
#include "opx/gradient.hpp"
#include "opx/host_op.hpp"
#include "opx/indexing.hpp"
#include "opx/io.hpp"
#include "opx/lapack.hpp"
#include "opx/layers.hpp"
#include "opx/limits.hpp"
#include "opx/linalg.hpp"
#include "opx/order.hpp"
#include "opx/profiler.hpp"
#include "opx/random.hpp"
#include "opx/rearrange.hpp"
#include "opx/reduce.hpp"
#include "opx/replay.hpp"
#include "opx/scalar.hpp"
#include "opx/scan.hpp"
#include "opx/shapes.hpp"
#include "opx/site.hpp"
#include "opx/sparse.hpp"
#include "opx/workspace.hpp"
