"""The live decoder as one stateful ONNX graph.

The live code is traced as it is wherever it computes with arrays alone. The classes here supply the rest:
they replace its lists, strings and dictionaries by masks and buffers of fixed size.
"""
