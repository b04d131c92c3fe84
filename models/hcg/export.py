"""A torch model as one self-contained ONNX file."""

import logging
import warnings
from collections.abc import Sequence

import onnx
import torch
from torch import Tensor, nn

from models.hcg.card import INPUT, METADATA_KEY, OUTPUTS, ModelCard

_OPSET = 18


def to_onnx(network: nn.Module, example: Tensor, outputs: Sequence[str]) -> onnx.ModelProto:
    """`example` needs two rows or more, or the exporter fixes the batch size."""
    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # the exporter warns of torch's own internals
        program = torch.onnx.export(
            network.eval(),
            (example,),
            input_names=[INPUT],
            output_names=outputs,
            dynamic_shapes=({0: "batch"},),
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    graph = model.graph
    # The exporter's notes hold stack traces, with the paths of the machine that trained the model.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    del graph.value_info[:]
    return model


def export(network: nn.Module, card: ModelCard) -> bytes:
    model = to_onnx(network, torch.ones(2, card.window_samples, len(card.channels)), OUTPUTS)
    onnx.helper.set_model_props(model, {METADATA_KEY: card.model_dump_json()})
    return bytes(model.SerializeToString())
