"""Datasets on disk: reading them, and writing new ones."""
