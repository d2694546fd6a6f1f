"""Write a trained network as an ONNX or safetensors file, in float or int8."""
