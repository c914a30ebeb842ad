from contextlib import ExitStack

import pytest

import avedge
from rigs.broker import Broker
from rigs.camera import Camera
from rigs.daemon import Daemon
from rigs.microphone import Microphone
from rigs.takes import DEMO, take


@pytest.fixture(scope="session")
def model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "demo.avedge"
    avedge.train(DEMO / "clips", voice="builtin").save(path)
    return path


@pytest.fixture
def microphone(monkeypatch):
    with Microphone() as rig:
        for name, value in rig.variables.items():
            monkeypatch.setenv(name, value)
        yield rig


@pytest.fixture
def camera():
    with Camera(take("stop").images[0]) as rig:
        yield rig


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as rig:
        yield rig


@pytest.fixture
def run(model_path, tmp_path):
    """Starts daemons, with no camera unless one is named. Events stay fresh for long, as the machine may be busy."""
    with ExitStack() as stack:

        def start(*flags, toml="", max_age_s=20, model=model_path, **options):
            config = tmp_path / f"{len(list(tmp_path.glob('*.toml')))}.toml"
            config.write_text(f'name = "rover"\nmax_age_s = {max_age_s}\ncamera.device = "none"\n{toml}')
            return stack.enter_context(Daemon(model, "--config", config, *flags, **options))

        yield start
