"""Runs the single-op cases of ONNX's node test suite, for the ops that opx shares with it."""

import argparse
import sys
import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.case.test_case import TestCase
from onnx_node import LeftOutError, Node
from opx_process import DTYPES, OpError, Opx, Tensor
from translations import TRANSLATIONS


def tensor_of(value: object) -> Tensor:
    if isinstance(value, list) or value is None:
        raise LeftOutError("opx has no sequences or optional values")
    tensor = onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
    if tensor.dtype.kind in "OUS":
        return tensor.astype(str)
    if tensor.dtype.name not in DTYPES:
        raise LeftOutError("opx has no floats of 8 bits or fewer, and no integers of 4 or fewer")
    return tensor


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    values = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
    return {
        name: tensor_of(value) if isinstance(value, onnx.TensorProto) else value
        for name, value in values.items()
    }


def compare(got: Tensor, wanted: Tensor, op: str, case: TestCase) -> None:
    if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
        raise AssertionError(f"got {got.dtype}{list(got.shape)}, wanted {wanted.dtype}{list(wanted.shape)}")
    if wanted.dtype.kind in "biu":
        np.testing.assert_array_equal(got, wanted)
    else:
        # Attention's expected values are rounded at every step. ONNX's runner allows any bfloat16 this much.
        rtol = 2**-6 if op == "Attention" and wanted.dtype.name == "bfloat16" else case.rtol
        np.testing.assert_allclose(got.astype(np.float64), wanted.astype(np.float64), rtol, case.atol)


def run_case(opx: Opx, case: TestCase, graph: onnx.GraphProto) -> None:
    (proto,) = graph.node
    if not case.data_sets:
        raise AssertionError("the case has no data")
    for inputs, outputs in case.data_sets:
        by_name = {info.name: tensor_of(value) for info, value in zip(graph.input, inputs, strict=True)}
        wanted = [
            tensor_of(each) for value in outputs for each in (value if isinstance(value, list) else [value])
        ]
        operands = [by_name[name] if name else None for name in proto.input]
        node = Node(opx, operands, attributes_of(proto), [tensor.dtype for tensor in wanted])
        result = TRANSLATIONS[proto.op_type](node)
        results = result if isinstance(result, list) else [result]
        if node.attributes:
            raise AssertionError(f"the translation ignores {', '.join(node.attributes)}")
        if len(results) != len(wanted):
            raise AssertionError(f"got {len(results)} results, wanted {len(wanted)}")
        for got, tensor in zip(results, wanted, strict=True):
            compare(got, tensor, proto.op_type, case)


def single_op_cases() -> list[tuple[TestCase, onnx.GraphProto]]:
    # The suite computes its expected values as it is imported, overflows and all.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases()
    # An "expanded" case spells an op out in others, which is now and then just one.
    graphs = [(case, case.model.graph) for case in cases if case.model and "_expanded" not in case.name]
    return [(case, graph) for case, graph in graphs if len(graph.node) == 1]


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev onnx", description=__doc__)
    parser.add_argument("--program", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("ops", nargs="*", metavar="OP", help="ONNX's names, such as Gemm; by default, all")
    arguments = parser.parse_args()
    for op in set(arguments.ops) - set(TRANSLATIONS):
        parser.error(f"{op} isn't one of the shared ops: {', '.join(sorted(TRANSLATIONS))}")
    ops = set(arguments.ops or TRANSLATIONS)

    everything = single_op_cases()
    cases = [(case, graph) for case, graph in everything if graph.node[0].op_type in ops]
    failures = [f"{op}: the suite has no case" for op in ops - {graph.node[0].op_type for _, graph in cases}]
    left_out: dict[str, list[str]] = defaultdict(list)
    passed = 0
    for case, graph in cases:
        try:
            run_case(Opx(arguments.program), case, graph)
            passed += 1
        except LeftOutError as reason:  # noqa: PERF203
            left_out[str(reason)].append(case.name.removeprefix("test_"))
        except (AssertionError, OpError) as error:
            failures.append(f"{case.name}: {error}")

    for why, names in sorted(left_out.items(), key=lambda entry: -len(entry[1])):
        print(f"left out, {len(names)}: {why}\n    {' '.join(names)}")
    for failure in failures:
        print(f"FAILED {failure}")
    print(f"onnx {onnx.__version__} has {len(everything)} single-op cases.")
    print(f"{len(cases)} of them are for these {len(ops)} shared ops.")
    print(f"{passed} passed, {len(failures)} failed, {sum(map(len, left_out.values()))} left out.")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
