"""The ensemble's three steps. These modules import only inside Triton, and stored repositories import them by name."""
