#include "executioner/pricing/dataflow.hpp"

#include <algorithm>

namespace opx::pricing {

Dataflow::Dataflow(const OpSequence& sequence) : steps(sequence), inputs_(sequence.size()) {
  for (std::size_t step = 0; step < steps.size(); ++step) {
    for (std::size_t place = 0; place + 1 < steps[step].arrays.size(); ++place)
      inputs_[step].push_back(value_read(step, place));
    results_.push_back(values_.size());
    values_.push_back({steps[step].places.back(), step, true});
    layouts_.push_back(steps[step].arrays.back());
  }
}

std::size_t Dataflow::value_read(std::size_t step, std::size_t place) {
  const ArrayPlace& where = steps[step].places[place];
  const profiler::OperandSample& array = steps[step].arrays[place];
  std::optional<std::size_t> same;
  std::optional<std::size_t> writer;
  for (std::size_t value = values_.size(); value-- > 0 && !writer;) {
    Value& known = values_[value];
    if (known.place.buffer != where.buffer) continue;
    const profiler::OperandSample& other = layouts_[value];
    if (known.place.offset == where.offset && other.dtype == array.dtype && other.shape == array.shape &&
        other.strides == array.strides && (where.was_result || !known.is_result))
      same = value;
    if (!known.is_result) continue;
    known.last_reader = step;
    writer = known.writer;
  }
  if (same) return *same;
  values_.push_back({where, writer});
  layouts_.push_back(array);
  return values_.size() - 1;
}

bool Dataflow::is(std::size_t step, std::string_view op) const {
  return step < steps.size() && steps[step].call.op != nullptr && steps[step].site.op == op;
}

bool Dataflow::is_made_in(Stretch stretch, std::size_t value) const {
  return values_[value].is_result && values_[value].writer >= stretch.first;
}

std::vector<std::size_t> Dataflow::leaves_of(Stretch stretch) const {
  std::vector<std::size_t> leaves;
  for (std::size_t step = stretch.first; step < stretch.end; ++step) {
    for (const std::size_t value : inputs_[step]) {
      if (!is_made_in(stretch, value) && std::ranges::count(leaves, value) == 0) leaves.push_back(value);
    }
  }
  return leaves;
}

std::vector<std::size_t> Dataflow::outputs_of(Stretch stretch) const {
  std::vector<std::size_t> outputs;
  for (std::size_t step = stretch.first; step < stretch.end; ++step) {
    const std::optional<std::size_t> reader = values_[results_[step]].last_reader;
    bool is_needed = !reader || *reader >= stretch.end;
    if (!is_needed && steps[step].call.has_out) {
      const std::optional<std::size_t> in_place = steps[*reader].call.in_place;
      is_needed = !in_place || inputs_[*reader][*in_place] != results_[step];
    }
    if (is_needed) outputs.push_back(step);
  }
  return outputs;
}

bool Dataflow::views_its_results(Stretch stretch) const {
  return std::ranges::any_of(leaves_of(stretch),
                             [&](std::size_t leaf) { return values_[leaf].writer >= stretch.first; });
}

bool Dataflow::is_linked_at(Stretch stretch, std::size_t cut) const {
  return std::ranges::any_of(leaves_of({cut, stretch.end}),
                             [&](std::size_t leaf) { return is_made_in(stretch, leaf); });
}

void Dataflow::run(Stretch stretch, std::vector<Array>& values, const std::vector<Array>* outs) const {
  std::vector<Array> operands;
  for (std::size_t step = stretch.first; step < stretch.end; ++step) {
    const ReplayableCall& call = steps[step].call;
    operands.clear();
    for (const std::size_t value : inputs_[step]) operands.push_back(values[value]);
    if (!call.has_out || outs == nullptr) {
      values[results_[step]] = execute(call.op->name, operands, call.options).at(0);
      continue;
    }
    // Writing to a leaf again and again would drive it out of range, and so onto another path.
    const bool in_place = call.in_place && is_made_in(stretch, inputs_[step][*call.in_place]);
    Attributes options = call.options;
    options["out"] = in_place ? operands[*call.in_place] : (*outs)[results_[step]];
    values[results_[step]] = execute(call.op->name, operands, options).at(0);
  }
}

}  // namespace opx::pricing
