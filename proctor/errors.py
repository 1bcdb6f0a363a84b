"""Every error that Proctor raises on purpose. Each message names the cause and the cure."""

# The modules that each of these extras installs.
EXTRAS = {
    "torch": ("torch", "transformers", "sentence_transformers", "peft"),
    "bench": ("bm25s", "matplotlib", "sklearn", "scipy"),
}


class ProctorError(Exception):
    """Base of all of Proctor's errors."""


class InputError(ProctorError, ValueError):
    """An argument, message or file that cannot be accepted. Trying again will not help."""


class StoreError(ProctorError):
    """The catalog, blobs or index could not be opened, read or written."""


class ModelError(ProctorError):
    """A model could not be loaded, or a call to it failed."""


def missing_package(error: ImportError) -> str:
    """What to tell the user, with the command that installs it."""
    package = (error.name or "").partition(".")[0]
    for extra, packages in EXTRAS.items():
        if package in packages:
            return f'This needs {package}, which is not installed. In Proctor\'s folder, run: pip install ".[{extra}]"'
    return f"A package is missing. Install it: {error}"
