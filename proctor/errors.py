"""Every error that Proctor raises on purpose. Each message names the cause and the cure."""


class ProctorError(Exception):
    """Base of all of Proctor's errors."""


class InputError(ProctorError, ValueError):
    """An argument, message or file that cannot be accepted. Trying again will not help."""


class StoreError(ProctorError):
    """The catalog, blobs or index could not be opened, read or written."""


class ModelError(ProctorError):
    """A model could not be loaded, or a call to it failed."""
