/// Handles any layout. Neighbouring threads take neighbouring packs along the result's innermost axis.
template <class Op>
__forceinline__ void map(const MapArguments& arguments) {
  using In = typename Op::In;
  using Out = typename Op::Out;
  constexpr int width = pack_bytes / (sizeof(In) > sizeof(Out) ? sizeof(In) : sizeof(Out));
  const Runs& runs = arguments.runs;
  const std::int64_t number = std::int64_t{blockIdx.x} * block_threads + threadIdx.x;
  if (number >> runs.crew_bits >= runs.spans.size) return;
  const auto run = find_run<packs_in_a_map_run(pack_bytes / width), width>(runs, number);
  Inputs<Op, decltype(run)::size> in{
      load<In>(arguments.operands[0], run.offsets[0], runs.strides[0], run), {}, {}};
  if constexpr (Op::inputs > 1) in.y = load<In>(arguments.operands[1], run.offsets[1], runs.strides[1], run);
  if constexpr (Op::inputs > 2)
    in.w = load<typename Op::Third>(arguments.operands[2], run.offsets[2], runs.strides[2], run);
  compute<Op>(arguments, in, run, runs.strides[result_slot], runs.strides[index_slot]);
}

/// A thread's share of a tile: one element, at the same position, of every `step`th line.
struct Share {
  using Elements = Run<tile_rows * tile_columns / block_threads, 1>;

  __forceinline__ Share(int line_capacity, int line_length, int lines)
      : position(static_cast<int>(threadIdx.x) % line_capacity),
        line(static_cast<int>(threadIdx.x) / line_capacity),
        step(block_threads / line_capacity),
        elements{{}, step, position < line_length ? (lines - line + step - 1) / step : 0} {}

  int position;
  int line;
  int step;
  Elements elements;
};

/// Handles a transposed input. A block reads it down a tile's columns and transposes it in shared memory, so
/// that every operand is read or written in memory order.
template <class Op>
__forceinline__ void transpose(const TransposeArguments& arguments) {
  using In = typename Op::In;
  constexpr int inputs = Op::inputs;
  constexpr int size = Share::Elements::size;
  __shared__ In tiles[inputs][tile_columns][tile_rows + 1];  // The odd pitch spreads a row over the banks.

  const MapArguments& map = arguments.map;
  const auto& column_strides = map.runs.strides;
  const auto& row_strides = arguments.row_strides;
  const Place tile = locate(map.runs.spans, blockIdx.x);
  const int columns = available(tile.column * tile_columns, map.runs.row_length, tile_columns);
  const int rows = available(tile.row * tile_rows, arguments.column_length, tile_rows);
  Share by_rows(tile_columns, columns, rows);
  const Share by_columns(tile_rows, rows, columns);

  Values<In, size> values[2]{};
#pragma unroll
  for (int slot = 0; slot < inputs; ++slot) {
    const bool turned = arguments.turned[slot];
    const Share share = turned ? by_columns : by_rows;
    const std::int64_t along = turned ? row_strides[slot] : column_strides[slot];
    const std::int64_t across = turned ? column_strides[slot] : row_strides[slot];
    values[slot] =
        load<In>(map.operands[slot], tile.offsets[slot] + share.position * along + share.line * across,
                 across, share.elements);
  }
#pragma unroll
  for (int slot = 0; slot < inputs; ++slot) {
    if (!arguments.turned[slot]) continue;
#pragma unroll
    for (int i = 0; i < size; ++i)
      tiles[slot][by_columns.line + i * by_columns.step][by_columns.position] = values[slot].values[i];
  }
  __syncthreads();
#pragma unroll
  for (int slot = 0; slot < inputs; ++slot) {
    if (!arguments.turned[slot]) continue;
#pragma unroll
    for (int i = 0; i < size; ++i)
      values[slot].values[i] = tiles[slot][by_rows.position][by_rows.line + i * by_rows.step];
  }

#pragma unroll
  for (int slot = result_slot; slot < offset_count; ++slot) {
    by_rows.elements.offsets[slot] =
        tile.offsets[slot] + by_rows.position * column_strides[slot] + by_rows.line * row_strides[slot];
  }
  Inputs<Op, size> in{values[0], {}, {}};
  if constexpr (inputs > 1) in.y = values[1];
  compute<Op>(map, in, by_rows.elements, row_strides[result_slot], row_strides[index_slot]);
}
