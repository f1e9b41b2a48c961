"""Tracing of NumPy code into an ONNX graph, so that the streaming graph shares the live decoder's logic."""
