"""The program beside the sensors."""

import os

# ONNX Runtime's official builds report to Microsoft unless this is set before they are imported.
# A node talks to its broker and to nobody else.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
