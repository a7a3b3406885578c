"""What an operator can put right."""

from seamask.errors import SeamaskError


class RepositoryError(SeamaskError):
    """A model repository cannot be read, served or written to."""


class PlanError(SeamaskError):
    """TensorRT could not build or run a plan."""


class LaunchError(SeamaskError):
    """Triton could not start, or stopped by itself."""
