"""Devices, onnxruntime sessions, and the preparation of ONNX graphs for them."""
