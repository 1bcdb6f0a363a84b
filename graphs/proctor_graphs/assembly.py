"""From the arguments of `Memory` to finished parts. It opens the store, and loads no local model."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from langchain_core.embeddings import Embeddings
from langchain_core.language_models import BaseChatModel

from proctor.costs.images import ImageTokens
from proctor.costs.names import DEFAULT_PRICE_AS
from proctor.costs.prices import Price, PriceList
from proctor.enrich.describer import Describer
from proctor.errors import InputError
from proctor.hierarchy.batches import BATCH_TOKENS
from proctor.ingest.limits import Limits
from proctor.ingest.pdf import PdfReader
from proctor.ingest.readers.protocol import FileReader
from proctor.ingest.readers.registry import FileReaders
from proctor.ledger.entries import Ledger
from proctor.models.chat import ChatClient
from proctor.models.embedders import resolve_embedder
from proctor.models.encoders import VisualEncoder, resolve_encoders
from proctor.models.hardware import has_gpu, use_hardware
from proctor.models.ocr import Ocr, RapidOcr
from proctor.models.rerankers import Reranker, resolve_reranker
from proctor.models.siglip import SIGLIP
from proctor.retrieval.intents import Classifier, ModalityModel
from proctor.retrieval.profile import Profiles
from proctor.routing.judge import Judge, resolve_judge
from proctor.routing.policy import Policy
from proctor.storage.embedder import BoundEmbedder
from proctor.storage.index.servers import IndexChoice
from proctor.storage.services import configured
from proctor.storage.store import Store
from proctor.visual.notes import pays
from proctor.visual.pixels import Pixels
from proctor_graphs import arguments
from proctor_graphs.manager import checked_brief, keep_brief, with_room_to_reply
from proctor_graphs.parts import Parts
from proctor_graphs.settings import Settings

ChatModel = BaseChatModel | str
EncoderChoices = Mapping[str, VisualEncoder | str | os.PathLike[str]]

LOCAL_VISION_MODEL = "local:HuggingFaceTB/SmolVLM-500M-Instruct"


def assemble(
    path: str | os.PathLike[str] = "./memory",
    *,
    catalog: str | None = None,
    blobs: str | None = None,
    index: IndexChoice | None = None,
    reader: ChatModel | None = None,
    embedder: Embeddings | str | None = None,
    vision: ChatModel | None = None,
    summarizer: ChatModel | None = None,
    manager: ChatModel | None = None,
    digest_tokens: int | None = None,
    worth_keeping: str | None = None,
    classifier: ChatModel | None = None,
    reranker: Reranker | str | bool | None = None,
    judge: Judge | None = None,
    ocr: Ocr | None = None,
    encoders: EncoderChoices | None = None,
    file_readers: Sequence[FileReader] = (),
    notes: bool = True,
    colglyph: bool | None = None,
    policy: Policy | None = None,
    price_as: str | None = None,
    prices: Mapping[str, Price] | None = None,
    image_rules: Mapping[str, ImageTokens | str] | None = None,
    limits: Limits | None = None,
    fetch: bool = False,
    log_questions: bool = True,
    threads: int | None = None,
    device: str | None = None,
    background: bool = True,
) -> Parts:
    """These are the arguments of `Memory`, which explains them."""
    use_hardware(threads=threads, device=device)
    price_list, pdfs = PriceList(prices, image_rules), PdfReader()
    text_model = None if embedder is None else resolve_embedder(embedder)
    readers = FileReaders(pdfs, file_readers)
    reading = ChatClient(reader or LOCAL_VISION_MODEL, price_list)
    seeing = ChatClient(vision or LOCAL_VISION_MODEL, price_list)
    summarizing = ChatClient(summarizer, price_list) if summarizer else None
    managing = with_room_to_reply(ChatClient(manager, price_list)) if manager else None
    modality_model = ModalityModel(ChatClient(classifier, price_list)) if classifier else None
    resolve_encoders(encoders)  # so that a mistake in them creates no store
    if not isinstance(colglyph, bool | None):
        raise InputError(f"colglyph must be True, False, or None to have it on where there is a GPU; got {colglyph!r}.")
    settings = Settings(
        policy=arguments.policy(policy) or Policy(),
        price_as=arguments.optional_name("price_as", price_as) or (reading.name if reader else DEFAULT_PRICE_AS),
        price_as_was_chosen=price_as is not None,
        limits=arguments.limits(limits),
        fetch=fetch,
        notes=notes,
        colglyph=notes and (has_gpu() or "note" in (encoders or {}) if colglyph is None else colglyph),
        reranker=resolve_reranker(reranker),
        judge=resolve_judge(judge),
    )
    session_jobs = ["summarise"]
    if settings.colglyph and any(pays(price_list.page_rule(name)) for name in (settings.price_as, reading.name)):
        session_jobs.append("pack_notes")
    urls = configured(catalog=catalog, blobs=blobs, index=index)
    brief = checked_brief(digest_tokens, worth_keeping)
    store = Store(arguments.folder(path), session_jobs, has_manager=bool(manager), **urls)
    with ExitStack() as on_failure:
        on_failure.callback(store.close)
        bound_embedder = BoundEmbedder(text_model, store, price_list)
        visual_encoders = resolve_encoders(encoders, default=store.settle("encoder", SIGLIP))
        if vision:
            store.change_setting("vision", seeing.name)
        if summarizing:
            store.change_setting("summarizer", summarizing.name)
        keep_brief(store, brief)
        if manager:
            store.filing.queue_backlog(BATCH_TOKENS)
        on_failure.pop_all()
    pixels = Pixels(store.blobs, pdfs, price_list.image_rule)
    intents = Classifier(bound_embedder)
    return Parts(
        settings=settings,
        store=store,
        ledger=Ledger(store.database, log_questions=log_questions),
        prices=price_list,
        embedder=bound_embedder,
        reader=reading,
        summarizer=summarizing,
        manager=managing,
        classifier=intents,
        modality_model=modality_model,
        profiles=Profiles(store, intents),
        describer=Describer(pixels, store.outputs, ocr or RapidOcr(), seeing),
        vision=seeing.name,
        default_vision=None if vision else seeing.name,
        encoders=visual_encoders,
        file_readers=readers,
        pdfs=pdfs,
        pixels=pixels,
        background=background,
    )
