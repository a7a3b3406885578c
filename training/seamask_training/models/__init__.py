"""The networks. Each is a `Segmenter`."""
