"""Trains a ColGlyph adapter, for `proctor train`. This module holds the settings, and imports no torch."""

from dataclasses import dataclass, field

from proctor.errors import InputError
from proctor.models.colglyph.adapter import Shape


@dataclass(frozen=True)
class Recipe:
    shape: Shape = field(default_factory=Shape)
    steps: int = 200
    batch: int = 16  # notes in a step; each is a negative for the others' queries
    queries: int = 4  # for each note in a step
    learning_rate: float = 1e-3
    seed: int = 0

    def __post_init__(self) -> None:
        least = {"steps": 1, "batch": 2, "queries": 1}
        for name, lowest in least.items():
            if getattr(self, name) < lowest:
                raise InputError(f"{name} is {getattr(self, name)}. It must be at least {lowest}.")
        if not self.learning_rate > 0:
            raise InputError(f"The learning rate is {self.learning_rate}. It must be above 0, such as 0.001.")
