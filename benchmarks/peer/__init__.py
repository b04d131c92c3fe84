"""What a team would assemble without Spanwatch: Flower, torch, TensorLy and ONNX Runtime.

It runs in its own environment. It borrows our features and our pFedMe loop, so that both sides do
the same work; torch computes the network, and Flower carries and averages the weights. It has no
alarms, status or store, and it uses Flower's direct gRPC mode, which is the quickest.
"""
