"""The models, their data, the training loop and evaluation."""
