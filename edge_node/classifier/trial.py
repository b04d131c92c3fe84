"""The child process that tries a model: its bytes on standard input, a refusal on standard output.

Exit status 0 means that the model is sound, 2 that it is not.
"""

import resource
import sys
import time

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from edge_node.classifier.model import Model
from runtime.errors import InputError

_MEMORY_BYTES = 768 * 2**20
_CPU_PER_WINDOW_S = 1.0
_STANDARD_DOMAINS = ("", "ai.onnx")


def check_graph(data: bytes) -> None:
    """Refuse whatever would make ONNX Runtime read other files, run other code or loop."""
    try:
        model = onnx.load_model_from_string(data)
    except DecodeError as error:
        raise InputError("not a whole ONNX model: the file is truncated or damaged") from error
    if model.functions:
        raise InputError(f"the model defines a custom operator, {model.functions[0].name!r}")
    tensors = list(model.graph.initializer)
    sparse = list(model.graph.sparse_initializer)
    for node in model.graph.node:
        if node.domain not in _STANDARD_DOMAINS or not onnx.defs.has(node.op_type):
            raise InputError(f"the model uses a custom operator, {node.op_type!r}")
        for attribute in node.attribute:
            if attribute.HasField("g") or attribute.graphs:
                raise InputError(f"the model uses control flow, {node.op_type!r}")
            tensors += [attribute.t, *attribute.tensors]
            sparse += [attribute.sparse_tensor, *attribute.sparse_tensors]
    tensors += [part for tensor in sparse for part in (tensor.values, tensor.indices)]
    if any(t.external_data or t.data_location == onnx.TensorProto.EXTERNAL for t in tensors):
        raise InputError("the model refers to external data; it must be one self-contained file")


def check_outputs(model: Model) -> None:
    card = model.card
    shape = (1, card.window_samples, len(card.channels))
    noise = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    started_s = time.process_time()
    probabilities, novelty = (np.asarray(output) for output in model.run(noise))
    spent_s = time.process_time() - started_s
    if spent_s > _CPU_PER_WINDOW_S:
        raise InputError(f"the model takes {spent_s:.1f} s a window, too slow for this node")
    if probabilities.shape != (1, len(card.labels)) or novelty.shape != (1,):
        raise InputError(f"the model's outputs do not match its {len(card.labels)} labels")
    sound = (
        probabilities.dtype == novelty.dtype == np.float32
        and probabilities.min() >= 0
        and abs(probabilities.sum() - 1) < 1e-3
        and np.isfinite(novelty).all()
    )
    if not sound:
        raise InputError("the model's outputs are not probabilities")


def main() -> int:
    resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    data = sys.stdin.buffer.read()
    try:
        check_graph(data)
        check_outputs(Model(data, accelerated=False))
    except InputError as error:
        print(error)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
