// A group of threads normalises a row, in doubles. The layout alone fixes the order of its sums.

#pragma once

#include "backends/cuda/neural/row_threads.inc"

namespace opx::cuda {

struct NormArguments {
  const void* x;
  /// Each of these two may be null.
  const void* gain;
  const void* bias;
  void* z;
  /// The index in `DType` of all four.
  int dtype;
  Space rows;
  /// The strides along a row.
  std::int64_t steps[result_slot + 1];
  std::int64_t columns;
  TaskGroups groups;
  bool centres;
  double epsilon;
  Checker checker;
};

#ifdef OPX_DEVICE_CODE

struct RowSurvey {
  layers::Deviations deviations;
  double largest;
  double worst;
};

/// It is a template so that other kernels needn't compile it. T is double.
template <class T>
__forceinline__ void normalise_rows(const NormArguments& arguments) {
  const TaskThread thread(arguments.groups);
  const Place place = locate(arguments.rows, thread.task);
  const std::int64_t columns = thread.has_task ? arguments.columns : 0;
  const auto x = [&](std::int64_t column) {
    return read_float<T>(arguments.x, arguments.dtype, place.offsets[0] + column * arguments.steps[0]);
  };

  enum Pass : std::uint8_t { for_scale, for_mean, for_factor };
  layers::RowNormaliser normaliser;
  RowSurvey survey{};
#pragma unroll 1
  for (int pass = for_scale; pass <= for_factor; ++pass) {
    if ((pass == for_scale && arguments.dtype != place_of<double>) ||
        (pass == for_mean && !arguments.centres))
      continue;
    layers::CompensatedSum sum;
    layers::CompensatedSum squares;
    survey = {};
    for (std::int64_t column = thread.lane; column < columns; column += thread.lanes) {
      const T value = x(column);
      const T deviation = normaliser.deviation(value);
      sum.add(deviation);
      squares.add(deviation * deviation);
      survey.largest = formulas::maximum(survey.largest, std::abs(value));
      survey.worst = layers::worse(survey.worst, value);
    }
    survey.deviations = {sum.total, squares.total};
    survey = thread.join_group(survey, [](const RowSurvey& left, const RowSurvey& right) {
      return RowSurvey{
          {left.deviations.sum + right.deviations.sum, left.deviations.squares + right.deviations.squares},
          formulas::maximum(left.largest, right.largest),
          layers::worse(left.worst, right.worst)};
    });
    if (pass == for_scale) normaliser.choose_scale(survey.largest, arguments.epsilon);
    if (pass == for_mean) normaliser.mean = survey.deviations.sum / static_cast<T>(arguments.columns);
  }
  normaliser.choose_factor(survey.deviations, static_cast<T>(arguments.columns), arguments.epsilon,
                           arguments.centres);

  for (std::int64_t column = thread.lane; column < columns; column += thread.lanes) {
    const T gain = arguments.gain != nullptr
                       ? read_float<T>(arguments.gain, arguments.dtype, column * arguments.steps[1])
                       : 1.0;
    const T bias = arguments.bias != nullptr
                       ? read_float<T>(arguments.bias, arguments.dtype, column * arguments.steps[2])
                       : -0.0;
    const NonFiniteBits stored_bits = write_float(
        arguments.z, arguments.dtype, place.offsets[result_slot] + column * arguments.steps[result_slot],
        formulas::mul_add(normaliser.apply(x(column)), gain, bias));
    if (stored_bits == 0 || arguments.checker.evidence == nullptr) continue;
    report(arguments.checker, {place.offsets[index_slot] + column,
                               stored_bits,
                               {non_finites_of(survey.worst), non_finites_of(gain), non_finites_of(bias), 0},
                               0,
                               0});
  }
}

#endif

}  // namespace opx::cuda
