"""Turn the boxes that OCR found into text that can stand in for the picture, and say how well it does."""

from proctor.ingest.layout.transcript import Transcript, transcribe, turn_of

__all__ = ["Transcript", "transcribe", "turn_of"]
