"""In a process of its own, since what matters is what that process has loaded."""

import subprocess
import sys

import pytest

PROGRAM = """
import sys
from proctor import File, Memory
from proctor.models import hub
from tests.fakes import ScriptedChat
from tests.samples import photo

with Memory(sys.argv[1], vision=ScriptedChat("A red ball."), background=False) as memory:
    memory.warm_up()
    warm = set(hub._models)
    memory.add("My dog is called Rex.", user="ana")
    assert "Rex" in memory.recall("What is my dog called?", user="ana").text
    memory.add("My new ball.", files=[File(photo("red"), name="ball.png")], user="ana")
    assert memory.recall("What colour is the ball in ball.png?", user="ana").images
    assert set(hub._models) == warm, set(hub._models) - warm
    assert memory.flush() == []
assert not {"torch", "transformers"} & set(sys.modules)
"""


@pytest.mark.models
def test_after_warming_up_no_question_loads_a_model_and_nothing_imports_torch(folder, pytestconfig):
    subprocess.run([sys.executable, "-c", PROGRAM, folder], check=True, cwd=pytestconfig.rootpath)
