"""ONNX Runtime's way to run the encoder, as a function and its arguments."""

import os
from functools import cache
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

VERSION = f"ONNX Runtime {onnxruntime.__version__}"


@cache
def session() -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
    return onnxruntime.InferenceSession("onnx_model/onnx/model.onnx", options, ["CPUExecutionProvider"])


def idioms(_job: str, ids: NDArray[Any], *_: NDArray[Any]) -> list[tuple[Any, ...]]:
    run = session().run
    inputs = {
        "input_ids": ids,
        "attention_mask": (ids != 0).astype(np.int64),
        "token_type_ids": np.zeros_like(ids),
    }
    return [(lambda: run(None, inputs)[0],)]
