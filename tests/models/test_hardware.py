import pytest

from proctor.errors import InputError, ModelError
from proctor.models import hardware
from proctor.models.embedders import DEFAULT_EMBEDDER, LocalEmbedder


@pytest.fixture(autouse=True)
def _nothing_stated(monkeypatch):
    monkeypatch.setattr(hardware, "_threads", None)
    monkeypatch.setattr(hardware, "_device", None)
    monkeypatch.delenv("PROCTOR_DEVICE", raising=False)


@pytest.mark.parametrize("count", [0, -1, 1.5, "2", True])
def test_a_wrong_number_of_threads_is_refused(count):
    with pytest.raises(InputError, match="threads must be a whole number"):
        hardware.use_hardware(threads=count)


@pytest.mark.parametrize("device", ["gpu", "cuda:", "", 0])
def test_an_unknown_device_is_refused(device):
    with pytest.raises(InputError, match='device must be "cpu", "cuda"'):
        hardware.use_hardware(device=device)


@pytest.mark.parametrize(("setting", "good", "expected"), [("threads", "3", 3), ("device", "cuda:1", "cuda:1")])
def test_the_environment_may_state_them(monkeypatch, setting, good, expected):
    variable = f"PROCTOR_{setting.upper()}"
    monkeypatch.setenv(variable, good)
    assert getattr(hardware, setting)() == expected
    monkeypatch.setenv(variable, "many")
    with pytest.raises(InputError, match=variable):
        hardware.use_hardware()


def test_the_argument_outranks_the_environment(monkeypatch):
    monkeypatch.setenv("PROCTOR_DEVICE", "mps")
    assert hardware.has_gpu() and hardware.embeds_text_on_gpu()
    hardware.use_hardware(device="cpu")
    assert not hardware.has_gpu()


@pytest.mark.models
def test_a_device_that_is_not_there_is_an_error_and_not_the_cpu():
    hardware.use_hardware(device="cuda:99")
    with pytest.raises(ModelError, match='no device "cuda:99"'):
        LocalEmbedder(DEFAULT_EMBEDDER).embed_query("Hello")
