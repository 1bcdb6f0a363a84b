"""VizoMem's ViHM: Proctor with a manager."""

from dataclasses import replace

from proctor.costs.prices import PriceList
from proctor.errors import InputError
from proctor.models.chat import ChatClient
from proctor_benchmarks import fingerprints
from proctor_benchmarks.systems.proctor import ProctorSystem
from proctor_benchmarks.systems.protocol import Setup


def with_manager(setup: Setup) -> ProctorSystem:
    """It has a store of its own for each manager, since entries would change what the other systems recall."""
    if setup.manager is None:
        raise InputError("The system vihm needs a model to manage its stores. Name one with --manager.")
    name = ChatClient(setup.manager, PriceList()).name
    store = setup.cache / "vihm" / fingerprints.digest(fingerprints.of_store(setup.store), name)
    return ProctorSystem(replace(setup, store=store), manager=setup.manager)
