"""A hand-built model that names the louder of two channels, and knows no offset above 1."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from models.hcg.card import METADATA_KEY, ModelCard


def small_model(edit=lambda model: None, **changes):
    card = ModelCard(
        **{
            "labels": ("left", "right"),
            "channels": ("A1", "A2"),
            "rate_hz": 100,
            "window_samples": 200,
            "simulated": True,
        }
        | changes
    )

    def value(name, *shape):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", *shape])

    graph = helper.make_graph(
        [
            helper.make_node("ReduceL2", ["samples", "time"], ["level"], keepdims=0),
            helper.make_node("Softmax", ["level"], ["probabilities"]),
            helper.make_node("ReduceMean", ["samples", "all"], ["novelty"], keepdims=0),
        ],
        "louder",
        [value("samples", 200, 2)],
        [value("probabilities", 2), value("novelty")],
        [
            numpy_helper.from_array(np.array([1]), "time"),
            numpy_helper.from_array(np.array([1, 2]), "all"),
        ],
    )
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)])
    helper.set_model_props(model, {METADATA_KEY: card.model_dump_json()})
    edit(model)
    return model.SerializeToString()
