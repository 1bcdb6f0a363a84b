"""The default models on ONNX Runtime, which is a fraction of torch's size and starts in a fraction of its time.

`bert`, `vit` and `smolvlm` each write an architecture's layers to a `Graph`, straight from a checkpoint's weights.
`runtime` keeps the result on disk, and runs it.
"""
