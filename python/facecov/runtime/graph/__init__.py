"""Passes that prepare any ONNX image network. Importing them loads onnx, which a warm cache avoids."""
