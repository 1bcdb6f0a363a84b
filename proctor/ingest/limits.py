"""The largest inputs that Proctor accepts."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """Set above what people really bring; anything larger is refused before it is decoded."""

    max_bytes: int = 256 * 2**20
    max_pixels: int = 250_000_000
    max_pages: int = 5_000
    max_text_bytes: int = 16 * 2**20
    max_expanded_bytes: int = 512 * 2**20
    max_embedded_files: int = 500
    max_query_seconds: int = 5
