import inspect

import proctor
from proctor import Memory, Policy


def test_every_public_name_can_be_imported():
    assert {"Memory", "Policy", "MemoryMiddleware"} <= set(dir(proctor))
    assert [getattr(proctor, name).__name__ for name in proctor.__all__] == proctor.__all__


def test_memory_shows_its_arguments_and_explains_each():
    arguments = inspect.signature(Memory).parameters
    assert arguments["path"].default == "./memory"
    assert [name for name in arguments if f"{name}: " not in Memory.__doc__] == []


def test_a_memory_can_be_built_on_an_engine(memory):
    memory.add("The boiler code is 4821.", user="ana")
    varied = Memory.from_engine(memory.engine.varied(policy=Policy(mode="never")), background=False)
    assert "4821" in varied.recall("What is the boiler code?", user="ana").text
    assert varied.engine.settings.policy.mode == "never"
