"""Pretrained models: the two that are built in, on ONNX Runtime, and any other, on transformers."""
