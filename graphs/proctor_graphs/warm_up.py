"""Loads ahead of time what a first question, and the first picture that it needs, would wait for."""

from PIL import Image

from proctor.costs.tokens import count_tokens
from proctor.models.local_chat import LocalChatModel
from proctor.visual.typesetter import PageStyle
from proctor_graphs.assembly import LOCAL_VISION_MODEL
from proctor_graphs.engine import Engine

_QUESTION, _STATEMENT = "Where do I live?", "I live by the sea."


def warm_up(engine: Engine) -> None:
    """Runs each local model once, downloading it if need be. It reads no user's memory, and bills nothing."""
    parts, settings = engine.parts, engine.settings
    _ = engine.query_graph, engine.indexing_graph
    parts.prices.estimate(settings.price_as, text_tokens=count_tokens(_QUESTION))
    parts.embedder.fill([])  # which loads it, to check that it is the store's own
    parts.classifier.intent(parts.classifier.encode(_QUESTION), _QUESTION)
    if settings.reranker:
        settings.reranker.scores(_QUESTION, [_STATEMENT])
    parts.encoders.photo.encode_images([Image.new("RGB", (64, 64))])  # for a question that comes with a picture
    for encoder in (parts.encoders.photo, parts.encoders.page):
        encoder.encode_query(_QUESTION)
    if settings.notes:
        parts.pixels.typesetter(PageStyle())
    # A host that named its own vision model, but no reader, only recalls: it is spared the default's download.
    is_wanted = parts.default_vision or parts.reader.name != LOCAL_VISION_MODEL
    if is_wanted and isinstance(parts.reader.model, LocalChatModel):
        parts.reader.model.generator()
