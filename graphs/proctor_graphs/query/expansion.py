"""From a recipe back to the text and pictures that it stands for."""

from collections.abc import Sequence
from dataclasses import dataclass

from proctor.models.chat import EncodedImage
from proctor.retrieval.recipes import Recipe, replay
from proctor.visual.overflow import set_out
from proctor.visual.typesetter import PageStyle
from proctor_graphs.parts import Parts


@dataclass(frozen=True)
class Sent:
    text: str
    images: list[EncodedImage]
    complete: bool  # nothing of it has been forgotten, or is no longer shared


def expand(parts: Parts, recipe: Recipe, users: Sequence[str], reader: str, sees: bool) -> Sent:
    store, side = parts.store, recipe["side"]
    owners = [owner.key for owner in map(store.passages.owner, users) if owner]
    wanted = [key for key, _ in recipe["pictures"]] if sees else []
    stored = {key: picture for owner in owners if wanted for key, picture in store.pictures.get(owner, wanted).items()}
    pictures = [(key, clip) for key, clip in recipe["pictures"] if key in stored]
    images = [parts.pixels.attachment(stored[key], reader, side, clip) for key, clip in pictures]
    if drawn := [passage for owner in owners if sees for passage in store.passages.by_key(owner, recipe["note"])]:
        typesetter = parts.pixels.typesetter(PageStyle())
        images += [page.draw(typesetter) for page in set_out(drawn, typesetter)]
    now = replay(store, recipe, owners)
    has_pixels = len(pictures) == len(wanted) and len(drawn) == len(recipe["note"]) * sees
    return Sent(now.text, images, has_pixels and not now.missing)
