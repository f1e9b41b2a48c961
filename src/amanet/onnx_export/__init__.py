"""Conversion of a decoder to an ONNX graph."""
