"""From the float ONNX graph to a checked TensorRT plan, with no torch. Both export and the launcher build here."""
