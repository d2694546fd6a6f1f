"""The networks that find people: ONNX exports, Transformers models, and the default detector."""
