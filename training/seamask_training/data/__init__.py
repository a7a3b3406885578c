"""Datasets, and the training scenes made from them."""
