"""What can go wrong. Each message names the cause and what to do about it."""


class SeamaskError(Exception):
    """The base of every error that seamask raises."""


class ServerUnavailableError(SeamaskError):
    """No server answers at the address, or it is starting or stopping."""


class ModelNotFoundError(SeamaskError):
    """The server has no such model. The message lists those that it has."""


class BadRequestError(SeamaskError, ValueError):
    """An argument is out of range. Sending it again will not help."""


class BadImageError(BadRequestError):
    """The image is missing, damaged, too large or in an unsupported format."""


class OverloadedError(SeamaskError):
    """The server's queue is full. Drop the frame or slow down."""


class RequestTimeoutError(SeamaskError, TimeoutError):
    """No answer came in the time allowed."""


class TlsError(SeamaskError):
    """A certificate or key cannot be used, or one side does not trust the other."""
