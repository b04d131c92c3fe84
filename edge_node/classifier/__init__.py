"""The damage classifier on a node: ONNX Runtime only, never torch."""
