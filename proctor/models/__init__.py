"""Small protocols for each model, with local defaults that load on first use.

`hub` finds and downloads a model. On a CPU the usual architectures run on ONNX Runtime, in `onnx`. A GPU, and any
other architecture, needs the `torch` extra and runs in `torch_backend`.
"""
