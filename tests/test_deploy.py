"""`avedge deploy` against a real sshd, sudo, apt, pip and systemd. Tests share a board and leave it working."""

import json
import os
import subprocess
import sys
import threading
import zipfile
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest

from avedge.fleet.board.layout import sha256
from avedge.fleet.wheels import describe
from avedge.stream.voice import VoiceStream
from rigs.board import PASSWORD, Board, unmet_need
from rigs.browser import Client
from rigs.camera import Camera
from rigs.fetched import call, debs, kept, native_wheel
from rigs.processes import wait_for
from rigs.takes import take

pytestmark = [pytest.mark.network, pytest.mark.rig("ssh", "sshd", "systemctl", "dbus-daemon", "apt-get", "cargo")]

QUIET = 'camera = "none"\n[microphone]\ndevice = "no such microphone"\n'


class Laptop:
    def __init__(self, board, wheel, model):
        self.board, self.wheel, self._model, self._count = board, wheel, model, 0
        self.variables = os.environ | {"HOME": str(board.folder)}

    def new_model(self, name='-a "new" model\'s $(name).avedge'):
        self._count += 1
        path = self.board.folder / f"{self._count}" / name
        path.parent.mkdir()
        replace(self._model, advice=(str(self._count),)).save(path)
        return path

    def new_wheel(self, fault=""):
        """Another build, whose daemon first does `fault`."""
        self._count += 1
        path = self.board.folder / f"wheel {self._count}" / self.wheel.name
        path.parent.mkdir()
        with zipfile.ZipFile(self.wheel) as old, zipfile.ZipFile(path, "w") as new:
            for item in old.infolist():
                extra = f"\n{fault}  # {self._count}\n" if item.filename == "avedge/live/service.py" else ""
                new.writestr(item, old.read(item) + extra.encode())
        return path

    def start(self, *arguments, password=False):
        command = [sys.executable, "-m", "avedge", "deploy", "--json", "--ssh-config", self.board.ssh_config]
        command += ["--wheel", self.wheel, *["--sudo-password-stdin"] * password, *arguments]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(command, env=self.variables, text=True, **pipes)
        print(PASSWORD, file=process.stdin, flush=True)
        return process

    def finish(self, process):
        out, self.log = process.communicate(timeout=400)
        assert "Traceback" not in self.log
        assert PASSWORD not in out + self.log
        results = [json.loads(line) for line in out.splitlines()]
        assert process.returncode == (not results or any(result["error"] for result in results)), self.log
        return results

    def attempt(self, *arguments, **options):
        (result,) = self.finish(self.start(*arguments, "robot", **options))
        return result

    def deploy(self, *arguments, **options):
        result = self.attempt(*arguments, **options)
        assert not result["error"], self.log + self.board.sh("journalctl -n 30")
        return result

    def until_step(self, process, step):
        assert any(line.strip() == f"robot: {step}" for line in iter(process.stderr.readline, ""))

    def running(self):
        """The checksum of the file that the daemon says it has loaded; None while it is not ready."""
        listing = self.board.sh("systemctl show -pActiveState,StatusText avedge")
        state = dict(line.split("=", 1) for line in listing.splitlines())
        verb, _, path = state["StatusText"].partition(" ")
        ready = state["ActiveState"] == "active" and verb in ("running", "reloaded")
        return sha256(self.board.path(path)) if ready else None

    def daemon_id(self):
        return self.board.sh("systemctl show -PInvocationID avedge")

    def settle(self):
        self.board.sh("flock /run/lock/avedge-deploy true")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    if need := unmet_need():
        pytest.skip(need)
    return native_wheel(tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module")
def packages():
    architecture = call("dpkg", "--print-architecture").strip()
    return debs(architecture, "libportaudio2", "python3-pip-whl", "sudo", dependencies=False)


@pytest.fixture(scope="module")
def mirror(repo, wheel, packages, tmp_path_factory):
    """The address of a web server that is both a Debian archive and a page of wheels."""
    folder = tmp_path_factory.mktemp("mirror")
    # By the board's own Python, so that this does not depend on how a laptop with another one chooses them.
    pip = [sys.executable, "-m", "pip", "--python", "/usr/bin/python3"]
    fetch = partial(call, *pip, "download", "-q", f"{wheel}[{','.join(describe(wheel)[2])}]", "--dest")
    for path in [*kept(f"board-libraries-{sha256(repo / 'pyproject.toml')[:8]}", fetch).glob("*.whl"), *packages]:
        if not path.name.startswith("avedge"):
            (folder / path.name).symlink_to(path)
    entries = [
        f"{call('dpkg-deb', '-f', deb)}Filename: ./{deb.name}\nSize: {deb.stat().st_size}\nSHA256: {sha256(deb)}\n"
        for deb in packages
    ]
    (folder / "Packages").write_text("\n".join(entries))

    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@contextmanager
def fresh_laptop(folder, wheel, packages, mirror, model):
    with Board(folder, packages[-1]) as board:
        board.install_user()
        board.write("/etc/apt/sources.list", f"deb [trusted=yes] {mirror} ./\n")
        board.write("/etc/pip.conf", f"[global]\nno-index = true\nfind-links = {mirror}\n")
        laptop = Laptop(board, wheel, model)
        laptop.variables |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": mirror}
        yield laptop


@pytest.fixture(scope="module")
def laptop(wheel, packages, mirror, demo_model, tmp_path_factory):
    """With a board that has had its first install."""
    with fresh_laptop(tmp_path_factory.mktemp("board"), wheel, packages, mirror, demo_model) as laptop:
        (config := laptop.board.folder / "quiet.toml").write_text(QUIET)
        laptop.first_model = laptop.new_model()
        laptop.first = laptop.deploy("--config", config, laptop.first_model, password=True)
        laptop.first_log, laptop.first_running = laptop.log, laptop.running()
        yield laptop


def test_a_first_install_ends_with_a_confined_daemon(laptop):
    assert laptop.first["model_sha256"] == laptop.first_running == sha256(laptop.first_model)
    assert laptop.first_log.startswith("robot: needs sudo to: install libportaudio2")
    (daemon,) = laptop.board.processes("avedge run")
    assert daemon.uids().effective == int(laptop.board.sh("id -u avedge")) != 0
    assert "Seccomp:\t2" in Path(f"/proc/{daemon.pid}/status").read_text()
    assert PASSWORD not in laptop.board.sh("journalctl")
    wait_for(lambda: "no such microphone" in laptop.board.sh("journalctl -t avedge"))  # so PortAudio was asked


def test_a_new_model_is_reloaded_with_no_sudo_and_can_be_rolled_back(laptop):
    before, daemon, model = laptop.running(), laptop.daemon_id(), laptop.new_model()
    assert laptop.deploy("--dry-run", model)["outcome"] == f"would send the model {sha256(model)[:12]}, reload"
    assert laptop.running() == before
    assert laptop.deploy(model)["outcome"] == "reloaded"
    assert laptop.running() == laptop.deploy("--status")["model_sha256"] == sha256(model)
    assert laptop.deploy(model)["outcome"] == "unchanged"
    assert laptop.deploy("--rollback")["model_sha256"] == laptop.running() == before
    assert laptop.daemon_id() == daemon


def test_settings_are_sent_with_their_files_and_the_boards_own_win(laptop, tmp_path):
    (tmp_path / "robot.toml").write_text(f'name = "sent"\n{QUIET}[mqtt]\npassword_file = "-it\'s $(secret)"\n')
    (tmp_path / "-it's $(secret)").write_text("made up")
    own = laptop.board.path("/opt/avedge/avedge.toml")
    usual, before = own.read_text(), laptop.daemon_id()
    own.write_text(f"{usual}sensitivity = 7\n")
    refusal = laptop.attempt("--setup", "--config", tmp_path)["error"]
    own.write_text(f'{usual}name = "own"\n')
    assert "sensitivity" in refusal
    assert laptop.daemon_id() == before
    assert laptop.deploy("--setup", "--config", tmp_path)["outcome"] == "restarted"
    wait_for(lambda: "ready as 'own'" in laptop.board.sh("journalctl -t avedge"))
    assert laptop.board.sh("cat /opt/avedge/current/settings/-it*") == "made up"


def test_a_corrupt_model_never_takes_over(laptop, demo_model, tmp_path):
    before, model = laptop.running(), laptop.new_model()
    model.write_bytes(model.read_bytes()[:-9])
    assert laptop.finish(laptop.start(model, "robot")) == []
    assert len(laptop.log.splitlines()) == 1
    # Its checksum is sound, so only the daemon finds out.
    replace(demo_model, streams=demo_model.streams | {"voice": VoiceStream(b"broken")}).save(model)
    assert "rolled back" in laptop.attempt(model)["error"]
    assert laptop.running() == before


def test_a_daemon_that_never_gets_ready_is_rolled_back(laptop):
    before, wheel = laptop.running(), laptop.new_wheel("time.sleep(3600)")
    unit = laptop.board.path("/etc/systemd/system/avedge.service")
    usual = unit.read_text()
    unit.write_text(older := f"{usual}# as an older avedge had it\n")
    error = laptop.attempt("--wheel", wheel, "--timeout-s", "1", laptop.new_model(), password=True)["error"]
    restored = unit.read_text()
    unit.write_text(usual)
    assert restored == older
    assert "not ready" in error
    assert "rolled back" in error
    assert laptop.running() == before


def test_a_full_disk_is_refused_whether_it_fills_before_or_during(laptop):
    before, board = laptop.running(), laptop.board
    try:
        with holding_the_lock(board):
            process = laptop.start(laptop.new_model(), "robot")
            laptop.until_step(process, "waiting for another deploy")
            board.sh("mount -o remount,size=$(($(df --output=used /opt | tail -1) + 64))k /opt")
        assert "disk is full" in laptop.finish(process)[0]["error"]
        assert "too full" in laptop.attempt(laptop.new_model())["error"]
    finally:
        board.sh("mount -o remount,size=2g /opt")
    assert laptop.running() == before
    assert not board.path("/opt/avedge/incoming").exists()


@contextmanager
def holding_the_lock(board):
    import fcntl

    with Path(f"/proc/{board.processes('sshd')[0].pid}/root/run/lock/avedge-deploy").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def test_two_deploys_at_once_take_turns(laptop):
    models = [laptop.new_model(), laptop.new_model()]
    with holding_the_lock(laptop.board):
        processes = [laptop.start(model, "robot") for model in models]
        for process in processes:
            laptop.until_step(process, "waiting for another deploy")
    results = [laptop.finish(process)[0] for process in processes]
    assert [result["outcome"] for result in results] == ["reloaded"] * 2
    assert laptop.running() in map(sha256, models)


def cut_connection(laptop, process):
    with suppress(psutil.NoSuchProcess):  # on a busy machine, the deploy may be over already
        for ssh in psutil.Process(process.pid).children():
            ssh.kill()
    laptop.finish(process)
    laptop.settle()


def test_a_connection_cut_in_the_middle_of_a_file_changes_nothing(laptop, demo_model):
    before, model = laptop.running(), laptop.new_model()
    replace(demo_model, advice=("x" * 20_000_000,)).save(model)  # more than ssh's buffers hold
    with holding_the_lock(laptop.board):
        process = laptop.start(model, "robot")
        laptop.until_step(process, "waiting for another deploy")
        psutil.Process(process.pid).children()[0].kill()
    assert "--status" in laptop.finish(process)[0]["error"]
    wait_for(lambda: not laptop.board.processes("module.main()"))
    assert laptop.running() == before


@pytest.mark.parametrize("step", ["receiving", "installing the runtime", "checking", "switching", "ready"])
def test_an_upgrade_whose_connection_is_cut_at_each_step(laptop, step):
    before, model, wheel = laptop.running(), laptop.new_model(), laptop.new_wheel()
    process = laptop.start("--wheel", wheel, model, "robot")
    laptop.until_step(process, step)
    cut_connection(laptop, process)
    if step == "receiving" and laptop.running() == before:
        return
    laptop.wheel = wheel
    assert laptop.running() == sha256(model)
    assert json.loads(laptop.board.sh("cat /opt/avedge/current/runtime/build.json"))["wheel"] == sha256(wheel)
    assert len(laptop.board.sh("ls /opt/avedge/runtimes").split()) == 2


def test_a_power_cut_during_a_trial_brings_the_old_release_back(laptop):
    before, wheel = laptop.running(), laptop.new_wheel("time.sleep(3600)")
    process = laptop.start("--wheel", wheel, laptop.new_model(), "robot")
    laptop.until_step(process, "switching")
    wait_for(lambda: "releases" in laptop.board.sh("readlink /run/avedge/live"))
    laptop.board.power_off()
    assert laptop.finish(process)[0]["error"]
    laptop.board.power_on()
    assert wait_for(laptop.running) == before


def test_a_deploy_that_was_killed_on_the_board_is_mended_by_the_next(laptop):
    process = laptop.start(laptop.new_model(), "robot")
    laptop.until_step(process, "switching")
    with suppress(psutil.NoSuchProcess):
        for agent in laptop.board.processes("module.main()"):
            agent.kill()
    laptop.finish(process)
    assert laptop.deploy("--setup")["model_sha256"] == laptop.running()
    assert laptop.board.sh("readlink /run/avedge/live") == "/opt/avedge/current"


def test_a_model_retrained_on_the_board_is_never_silently_replaced(laptop):
    retrained, model = laptop.new_model(), laptop.new_model()
    save = "cd /run/avedge/live/model; cat >new; mv -f new robot.avedge"
    with retrained.open("rb") as file:
        laptop.board.sh(f"setpriv --reuid avedge --regid avedge --clear-groups sh -ec '{save}'", stdin=file)
    for job in (model, "--rollback"):
        assert "--replace-retrained" in laptop.attempt(job)["error"]
    outcome = laptop.deploy("--replace-retrained", model)["outcome"]
    assert laptop.running() == sha256(model)
    assert sha256(laptop.board.path(outcome.split()[-1])) == sha256(retrained)


def test_takes_are_recorded_beside_the_service_and_by_its_page_and_then_pulled(laptop, cli, demo_model, tmp_path):
    board = laptop.board

    def log():
        return board.sh(f"journalctl -ocat _SYSTEMD_INVOCATION_ID={daemon}")

    with Camera(take("stop").images[0]) as camera:
        (config := tmp_path / "a.toml").write_text(
            f'microphone = "none"\ncamera = "{camera.url}"\nweb.enabled = true\nweb.port = 0'
        )
        laptop.deploy("--config", config, laptop.new_model())
        daemon = laptop.daemon_id()
        command = ["ssh", "-F", board.ssh_config, "robot", "avedge record --command stop --person ana"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as ssh:
            try:
                screen = bytearray()
                for words in (b"Show it now", b"/var/lib/avedge/clips/stop/ana/1.mp4"):
                    while words not in screen:
                        screen += (more := ssh.stdout.read1())
                        assert more, screen.decode()
                    camera.play(take("stop").images if b"Saved" not in screen else take("stop").images[-1:])
            finally:
                ssh.kill()
        wait_for(lambda: "listening again" in log(), log)
        wait_for(lambda: not board.processes("avedge record"))

        page = Client(log().partition("the page is at ")[2].split()[0])
        assert page.raw("GET", f"{page.prefix}page.js")[0] == 200
        page.until(lambda live: live["devices"]["gesture"]["state"] == "ok")
        page.post("record", command="stop", person="ana", streams=["gesture"], count=1)
        page.until(lambda live: live["recording"]["phase"] == "go")
        camera.play(take("stop").images)
        assert page.until(lambda live: not live["recording"]["running"])["recording"]["saved"] == 1
        assert '"command"' not in log()
    assert laptop.daemon_id() == daemon
    assert cli("pull", "--ssh-config", board.ssh_config, "robot", tmp_path / "clips")[1].startswith("robot: 2 new")
    assert [demo_model.classify(path).command for path in tmp_path.glob("clips/stop/ana/*")] == ["stop"] * 2
    laptop.deploy("--config", board.folder / "quiet.toml", laptop.new_model())


def test_each_of_several_boards_gets_its_own_result(laptop, tmp_path):
    (config := tmp_path / "config").write_text(
        f"Host stranger\nHostKeyAlias x\nHost *\n{laptop.board.ssh_config.read_text()}"
    )
    model = laptop.new_model()
    stranger, robot = laptop.finish(laptop.start("--ssh-config", config, model, "stranger", "pi@robot"))
    assert "Host key verification failed" in stranger["error"]
    assert robot["model_sha256"] == laptop.running() == sha256(model)


def test_the_playbook_deploys_once(laptop, repo, tmp_path):
    model = laptop.new_model()
    programs = Path(sys.executable).parent
    (config := tmp_path / "config").write_text(f"User nobody\n{laptop.board.ssh_config.read_text()}")
    (inventory := tmp_path / "boards.ini").write_text(f"robot ansible_user=pi ansible_port={laptop.board.port}\n")
    given = {"avedge_model": str(model), "avedge_options": ["--ssh-config", str(config)]}
    given["ansible_become_password"] = PASSWORD
    given["avedge_options"] += ["--wheel", str(laptop.wheel)]
    command = [programs / "ansible-playbook", "-i", inventory, repo / "deploy/playbook.yml", "-e", json.dumps(given)]
    variables = laptop.variables | {"PATH": f"{programs}:{os.environ['PATH']}", "LC_ALL": "C.UTF-8"}
    variables["ANSIBLE_REMOTE_TMP"] = str(tmp_path)
    for changed in (1, 0):
        log = call(*command, "-vv", env=variables, stdin=subprocess.DEVNULL)
        assert f"changed={changed}" in log
        assert PASSWORD not in log
        assert laptop.running() == sha256(model)


def test_a_second_board_is_refused_untouched_then_set_up_offline(wheel, packages, mirror, demo_model, tmp_path):
    with fresh_laptop(tmp_path, wheel, packages, mirror, demo_model) as laptop:
        board = laptop.board
        for program, answer, words in (("getconf", "32", "32-bit"), ("python3", "Python 3.9.2", "3.9.2")):
            board.sh(f"mv /usr/bin/{program} /real")
            board.write(f"/usr/bin/{program}", f"#!/bin/sh\necho {answer}\n", 0o755)
            assert words in laptop.attempt("--setup", password=True)["error"]
            assert len(laptop.log.splitlines()) == 1
            board.sh(f"mv /real /usr/bin/{program}")
        assert "--sudo-password-stdin" in laptop.attempt("--setup")["error"]
        assert laptop.deploy("--setup", "--dry-run")["sudo"]
        assert board.sh("ls /opt; getent passwd avedge || true") == ""

        process = laptop.start("--setup", "--offline", "robot", password=True)
        assert "apt-get update" in laptop.finish(process)[0]["error"]
        board.sh("apt-get update")  # an image comes with its lists
        board.write("/etc/apt/apt.conf.d/unplugged", f'Acquire::http::Proxy "{mirror}";\n')  # which forwards nothing
        board.write("/etc/pip.conf", "[global]\nno-index = true\n")
        process = laptop.start("--setup", "--offline", "robot", password=True)
        laptop.until_step(process, "setting up the system")
        cut_connection(laptop, process)
        result = laptop.deploy("--setup", "--offline", password=True)
        assert (result["service"], result["model_sha256"]) == ("inactive", None)
        assert board.sh("su pi -c '/usr/local/bin/avedge --version; touch /var/lib/avedge/clips/x'").startswith(
            "avedge"
        )
        board.sh("/opt/avedge/current/runtime/bin/python -c 'import av, sounddevice, typing_extensions'")
        board.path("/opt/avedge/avedge.toml").write_text(QUIET)
        assert laptop.deploy(laptop.new_model())["model_sha256"] == laptop.running()
