"""The parts of deploying that need no board."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from avedge.errors import SettingError
from avedge.fleet import offline, wheels
from avedge.fleet.plan import Order, Plan
from avedge.fleet.remote import without_credentials
from avedge.fleet.settings import settings_files
from avedge.fleet.ssh import BoardError, Host
from avedge.live.settings import read_settings

FRESH = {"machine": "aarch64", "build": None, "retrained": None, "free_bytes": 10**10}


@pytest.mark.rig("systemd-analyze")
def test_the_unit_is_sound_and_hardened(repo, tmp_path):
    # verify wants the program to exist.
    text = (repo / "deploy/avedge.service").read_text().replace("/run/avedge/live/runtime/bin/avedge", "/bin/true")
    (unit := tmp_path / "avedge.service").write_text(text)
    for check in (["verify", "--recursive-errors=no"], ["security", "--offline=true", "--threshold=20"]):
        result = subprocess.run(["systemd-analyze", *check, unit], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("name", ["-oProxyCommand=x", "pi@-x", "pi@a b", "pi@it's", "pi@$(x)", "pi:secret@robot", ""])
def test_a_name_that_is_no_host_never_reaches_ssh(cli, name, monkeypatch):
    monkeypatch.setattr(Host, "output_of", lambda *_: pytest.fail("ssh was called"))
    status, out, err = cli("deploy", "--status", "--", name)
    assert (status, out, len(err.splitlines())) == (1, "", 1)
    assert "secret" not in err


@pytest.mark.parametrize("destination", ["robot.local", "pi@robot.local", "ssh://pi@robot.local:2222"])
def test_a_board_gets_its_own_file_of_a_folder_or_else_the_common_one(destination, tmp_path):
    for name in ("robot.local", "avedge"):
        (tmp_path / f"{name}.toml").touch()
    assert [*settings_files(tmp_path, Host(destination)).values()] == [tmp_path / "robot.local.toml"]
    assert [*settings_files(tmp_path, Host("other")).values()] == [tmp_path / "avedge.toml"]


@pytest.mark.parametrize("text", ["sensitivity = 2", 'mqtt.password_file = "gone"', 'mqtt.password_file = "../x"'])
def test_settings_that_cannot_work_on_a_board_are_refused(text, tmp_path):
    (tmp_path / "x").touch()
    (config := tmp_path / "sent" / "a.toml").parent.mkdir()
    config.write_text(text)
    with pytest.raises(SettingError, match=r"a\.toml"):
        settings_files(config, Host("robot"))


def test_a_file_overrides_the_one_that_it_includes(tmp_path):
    (tmp_path / "sent").mkdir()
    (tmp_path / "sent/a.toml").write_text('name = "a"\nsensitivity = 0.2\n[mqtt]\npassword_file = "p"\ntopic = "a"')
    (own := tmp_path / "own.toml").write_text('include = "sent/a.toml"\nname = "own"\nmqtt.topic = "own"')
    settings = read_settings(own)
    assert (settings.name, settings.sensitivity, settings.mqtt.topic) == ("own", 0.2, "own")
    assert settings.mqtt.password_file == tmp_path / "sent/p"
    own.write_text('include = "own.toml"')
    with pytest.raises(SettingError, match="includes no other"):
        read_settings(own)


def test_the_runtime_is_replaced_only_when_the_source_has_changed(repo):
    build = {"code": wheels.code_digest(wheels.PACKAGE), "source": wheels.source_digest(repo), "extras": ["files"]}
    for change, due in (({}, False), ({"source": None}, False), ({"source": "old"}, True), ({"code": "old"}, True)):
        assert Plan(Order(), FRESH | {"build": build | change}, {}).new_runtime == due
    assert Plan(Order(extras=("train",)), FRESH | {"build": build}, {}).new_runtime


@pytest.mark.parametrize("arguments", [["pi@robot"], ["gone.avedge", "pi@robot"], ["--setup", "--wheel", "x", "robot"]])
def test_a_mistake_gets_one_line_before_any_connection(cli, arguments, monkeypatch):
    monkeypatch.setattr(Host, "output_of", lambda *_: pytest.fail("ssh was called"))
    status, out, err = cli("deploy", *arguments)
    assert (status, out, len(err.splitlines())) == (1, "", 1)


def test_a_wheel_for_another_processor_is_refused():
    with pytest.raises(BoardError, match="aarch64"):
        Plan(Order(wheel=Path("avedge-0.1.0-cp311-abi3-manylinux_2_28_x86_64.whl")), FRESH, {})


def test_a_password_in_an_index_address_is_not_repeated():
    assert "secret" not in without_credentials("ERROR: no answer from https://me:se@secret@index.example/simple")


def test_training_classifying_and_deploying_import_nothing_that_windows_lacks():
    absent = "import sys; sys.modules.update(dict.fromkeys('fcntl grp pwd resource termios'.split()))"
    used = (
        "import avedge.cli.deploy, avedge.cli.classify, avedge.recognise.clips, avedge.learn.train, avedge.learn.export"
    )
    subprocess.run([sys.executable, "-c", f"{absent}; {used}"], check=True)


def test_a_laptop_fetches_what_the_boards_python_needs_and_not_its_own(tmp_path, monkeypatch):
    def made(name, *requirements, version="1"):
        with zipfile.ZipFile(path := tmp_path / f"{name}-{version}-py3-none-any.whl", "w") as archive:
            needs = "".join(f"Requires-Dist: {each}\n" for each in requirements)
            header = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nProvides-Extra: web\n"
            archive.writestr(f"{name}-{version}.dist-info/METADATA", header + needs)
            archive.writestr(f"{name}-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        return path

    wheel = made("robot", 'server; extra == "web"', 'laptop; python_version != "3.99"')
    made("server", 'backport; python_version == "3.99"', 'pinned<2; platform_machine == "riscv64"', "pinned")
    made("backport", 'deeper; python_full_version == "3.99.2"')
    made("deeper"), made("laptop"), made("pinned"), made("pinned", version="2")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    facts = {"machine": "riscv64", "glibc": "2.36", "python": "3.99", "python_full": "3.99.2"}
    fetched = sorted(path.name.partition("-py3")[0] for path in offline.libraries(wheel, ["web"], facts, tmp_path))
    assert fetched == ["backport-1", "deeper-1", "pinned-1", "robot-1", "server-1"]


def test_a_windows_laptop_names_the_boards_folder_with_forward_slashes():
    windows = (
        "from avedge.fleet.board import layout; layout.CLIPS = __import__('pathlib').PureWindowsPath(layout.CLIPS)"
    )
    script = f"{windows}; from avedge.fleet.pull import USUAL_FOLDERS; print(*USUAL_FOLDERS)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "/var/lib/avedge/clips ~/clips\n"
