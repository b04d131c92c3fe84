"""The classifier that the demo sends to a node, so that the demo needs no torch.

It knows sensors A1-A4 of the simulated bridge. docs/hcg.md has the commands that rebuild it.
"""

from pathlib import Path

DEMO_MODEL = Path(__file__).with_name("demo_bridge.onnx")
