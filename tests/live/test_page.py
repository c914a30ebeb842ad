"""The page, in Chromium and by its calls, against the real daemon."""

import base64
import shutil
import signal
import socket
from contextlib import suppress

import psutil
import pytest
from selenium.webdriver.common.keys import Keys

import avedge
from avedge.media import rule_file
from avedge.media.decode import streams_in
from rigs import browser as browser_rig
from rigs import microphone as sound_rig
from rigs.browser import PHONE, Browser, Client
from rigs.daemon import Daemon
from rigs.takes import DEMO, lesson, take

pytestmark = pytest.mark.rig(*sound_rig.PROGRAMS)
WEB = ("--web", "--web-port", 0)
MARKUP = "../<script>x"


@pytest.fixture
def clips(tmp_path):
    for command in ("stop", "come here", "turn left"):
        shutil.copytree(DEMO / "clips" / command / "synthetic-1", tmp_path / "clips" / command / "ana")
    return tmp_path / "clips"


@pytest.fixture
def own_model(clips):
    avedge.train(clips, voice="mfcc", priority=["stop"], both=["turn left"]).save(path := clips.parent / "robot.avedge")
    return path


@pytest.mark.rig(*browser_rig.PROGRAMS)
def test_from_nothing_to_a_recognised_and_corrected_command_by_keyboard(run, microphone, camera, tmp_path):
    def give(given):
        microphone.play(given.sound), camera.play(given.images)

    camera.play(lesson("stop", 1).images[:1])
    clips = tmp_path / "clips"
    daemon = run(*WEB, "--camera", camera.url, "--voice", "mfcc", model=clips)
    with Browser() as page:
        page.driver.get(url := Client.of(daemon).url)
        page.until(lambda: page.texts(".streams .pill") == ["Working", "Working"])
        page.until(lambda: page.js("document.querySelector('#picture').naturalWidth") == 160)
        page.use("Add person")
        page.press("<b>ana", Keys.ENTER)
        page.until(lambda: page.js("document.querySelector('#person').value") == "<b>ana")
        for name, command in (("قف", "stop"), (MARKUP, "come here")):
            page.tab_to("A new command")
            page.press(name, Keys.ENTER)
            page.until(lambda: page.focused() == f"Record “{name}”")  # noqa: B023
            page.press(Keys.ENTER)
            for number in (1, 2, 3):
                page.until(lambda: page.texts("#prompt.go") and len(page.texts("#dots .done")) == number - 1)  # noqa: B023
                give(lesson(command, number))
            page.until_text("#toast", f"3 takes of “{name}” saved")
        assert page.texts("#commands h3") == [MARKUP, "قف", "Polite words", "Things to ignore"]

        page.use("Play: Take 2 of “قف” by “<b>ana”")
        page.until(lambda: page.js("(v => v.currentTime > 0.2 && v.videoWidth)(document.querySelector('video'))"))
        page.use("Delete take")
        page.until_text("#commands", "Needs 1 more take")
        page.use("Undo")
        page.until(lambda: len(page.texts(".play")) == 6)

        page.use("Train")
        page.until_text("#train-status", "Now running with 2 commands")
        page.until_text("#advice", "Record next")
        assert avedge.load(tmp_path / "robot.avedge").names == (MARKUP, "قف")
        give(lesson("stop", 1))
        assert daemon.until_events(1) == ["قف"]
        page.until_text("#moments", "Wrong?")
        page.until_text("#voice", "weight")
        page.use("Wrong? “قف”")
        page.until_text("#question", "What was it really?")
        page.use("Save as a take")
        page.until_text("#moments", "Saved as something to ignore")
        (wrong,) = (clips / "_other").glob("*/*")
        assert avedge.load(tmp_path / "robot.avedge").classify(wrong).command == "قف"

        page.tab_to("Sensitivity")
        page.press(Keys.ARROW_RIGHT, Keys.ARROW_RIGHT)
        Client.of(daemon).until(lambda live: live["sensitivity"] == 0.6)
        page.resize(*PHONE)
        assert page.js("document.documentElement.scrollWidth") <= PHONE[0]
        fetched = page.js("performance.getEntriesByType('resource').map(entry => entry.name)")
        assert fetched and all(name.startswith((url, "blob:")) for name in fetched)
        assert not page.errors()
        daemon.process.terminate()
        page.until_text("#lost", "does not answer")


@pytest.mark.rig(*browser_rig.PROGRAMS, "espeak-ng")
def test_a_command_is_typed_trained_heard_and_deleted(run, microphone, tmp_path):
    daemon = run(*WEB, "--voice", "builtin", model=(clips := tmp_path / "clips"))
    with Browser() as page:
        page.driver.get(Client.of(daemon).url)
        page.until(lambda: page.texts(".streams .pill")[:1] == ["Working"] and page.texts("#first-steps"))
        page.tab_to("A new command")
        page.press("come here", Keys.ENTER)
        page.until(lambda: page.focused() == "Record “come here”")
        page.use("Type “come here”")
        page.press(Keys.END, Keys.ENTER, "<b>this way", Keys.TAB, "xx", Keys.ENTER)
        page.until_text("#toast", "no language 'xx'")
        page.until(lambda: page.texts("#phrases"))
        page.tab_to("Language, such as en, de or ar")
        page.press("en", Keys.ENTER)
        page.until_text("#commands", "Typed: “come here”, “<b>this way”")
        page.use("Train")
        page.until_text("#train-status", "Now running with 1 command")
        page.until_text("#commands", "Learned")
        microphone.play(lesson("come here", 1).sound)
        assert daemon.until_events(1) == ["come here"]
        page.use("Edit “come here”")
        page.use("Delete command")
        page.until(lambda: rule_file.read_phrases(clips) == {"come here": ()})
        page.until_text("#toast", "Deleted")
        page.use("Undo")
        page.until_text("#commands", "Typed: “come here”")


@pytest.mark.rig(*browser_rig.PROGRAMS)
def test_the_page_mutes_what_it_plays_shows_any_recording_and_names_takes_as_it_lists_them(run, microphone, clips):
    shutil.copy(clips / "stop" / "ana" / "2.mp4", clips / "stop" / "ana" / "7.mp4")
    avedge.train(clips, voice="mfcc").save(model := clips.parent / "robot.avedge")
    client = Client.of(run(*WEB, model=model))
    with Browser() as page:
        page.driver.get(client.url)
        page.until(lambda: page.texts(".streams .pill")[:1] == ["Working"] and page.texts(".play"))
        advice = page.js("document.querySelector('#advice').textContent").replace("\u2068", "").replace("\u2069", "")
        assert "Take 4 of “stop” by “ana”: is a copy of take 2 of" in advice
        page.use("Play: Take 1 of “stop” by “ana”")
        client.until(lambda live: live["devices"]["voice"]["muted_s"])
        page.use("Close")
        client.until(lambda live: not live["devices"]["voice"]["muted_s"])

        client.post("record", command="stop", streams=["voice"], count=1)
        page.until_text("#recorder-title", "stop")
        page.driver.refresh()
        ended = client.until(lambda live: not live["recording"]["running"])["recording"]
        assert (ended["saved"], ended["error"], ended["rejected"]) == (0, None, False)
        assert not page.errors()


def test_a_take_is_not_acted_on_and_a_near_miss_becomes_one(run, microphone, clips, own_model):
    daemon, other = run(*WEB, model=own_model), run(model=own_model)
    page = Client.of(daemon)
    other.until_said("is open")
    assert "turned off" in page.post("record", command="stop", streams=["gesture"], count=1)["error"]
    assert "error" not in page.post("record", command="STOP", person="ANA", streams=["voice"], count=1)
    page.until(lambda live: live["recording"]["phase"] == "go")
    microphone.play(lesson("stop", 1).sound)  # a priority command, which no mute holds back
    page.until(lambda live: not live["recording"]["running"])
    assert streams_in(clips / "stop" / "ana" / "4.wav") == {"audio"}
    other.until_said("is open", times=2)
    assert not daemon.events and not other.events

    page.until(lambda live: live["recognising"])
    player = microphone.play(lesson("come here", 1).sound)
    assert daemon.until_events(1) == other.until_events(1) == ["come here"]
    player.wait()
    microphone.play(lesson("turn left", 1).sound)
    miss = page.until(lambda live: len(live["moments"]) == 2 and live["moments"][0]["held"])["moments"][0]
    assert (miss["command"], miss["accepted"], miss["reason"]) == ("turn left", False, "it needs the other stream")
    assert "id" in page.post("correct", number=miss["number"], command="turn left")
    assert "already" in page.post("correct", number=miss["number"], command="turn left")["error"]
    assert avedge.load(own_model).classify(clips / "turn left" / "1.wav").best == "turn left"


def test_retraining_keeps_the_models_settings_and_a_failure_keeps_the_model(run, microphone, clips, own_model):
    daemon, before = run(*WEB, model=own_model), own_model.read_bytes()
    page = Client.of(daemon)

    def outcome():
        return page.until(lambda live: live["training"]["state"] != "running")["training"]

    def trainer():
        with suppress(psutil.Error):
            return next((each for each in daemon.children() if "training_process" in each.cmdline()[-1]), None)

    (broken := clips / "stop" / "ana" / "4.wav").write_text("no sound")
    page.post("train", confirmed=False)
    assert "4.wav" in outcome()["problems"][0]
    broken.unlink()
    page.post("train", confirmed=False)
    (child := daemon.until(trainer)).send_signal(signal.SIGSTOP)
    assert "training already" in page.post("train", confirmed=False)["error"]
    microphone.play(lesson("stop", 1).sound)
    assert daemon.until_events(1) == ["stop"]
    child.kill()
    assert "memory" in outcome()["problems"][0]
    page.post("train", confirmed=False)
    daemon.until(trainer) and page.post("cancel")
    assert outcome()["state"] == "idle" and not trainer()
    assert own_model.read_bytes() == before

    shutil.rmtree(clips / "turn left")
    assert "'turn left'" in page.post("train", confirmed=False)["error"]
    page.post("rule", command="come here", rule="voice-only")
    page.post("train", confirmed=True)
    assert outcome()["state"] == "done"
    new = avedge.load(own_model)
    assert (new.commands.rules, new.streams["voice"].title) == ({"come here": "voice-only", "stop": "priority"}, "mfcc")
    assert page.get("library")["model"]["names"] == ["come here", "stop"]
    page.post("go-back")
    assert own_model.read_bytes() == before
    assert len(page.get("library")["model"]["names"]) == 3


def trained_rules(page, model, **request):
    """Trains on the page, and gives the rules of the model that it makes."""
    if request:
        assert "error" not in page.post("train", **request)
    assert page.until(lambda live: live["training"]["state"] != "running")["training"]["problems"] == []
    return avedge.load(model).commands.rules


def test_a_rule_outlasts_training_deleting_and_a_restart(run, microphone, clips, own_model):
    rules = {"stop": "priority", "turn left": "both"}
    daemon = run(*WEB, model=own_model)
    page = Client.of(daemon)
    assert avedge.train(clips, voice="mfcc").commands.rules == rules  # as on a laptop that has pulled the folder

    page.post("train", confirmed=False)
    page.post("rule", command="come here", rule="voice-only")
    trained_rules(page, own_model)
    rules["come here"] = "voice-only"
    assert trained_rules(page, own_model, confirmed=False) == rules

    (stop,) = (each for each in page.get("library")["commands"] if each["name"] == "stop")
    deleted = page.post("delete", ids=[each["id"] for each in stop["takes"]], command="stop")
    assert "stop" not in trained_rules(page, own_model, confirmed=True)
    page.post("restore", **deleted)
    assert trained_rules(page, own_model, confirmed=False) == rules

    page.post("rule", command="turn left", rule=None)
    daemon.process.terminate()
    daemon.wait()
    page = Client.of(run(*WEB, model=own_model))
    assert trained_rules(page, own_model, confirmed=False) == {"come here": "voice-only", "stop": "priority"}


def test_the_page_takes_up_rules_from_a_terminal_and_from_a_deployed_model(
    run, microphone, cli, clips, own_model, tmp_path
):
    daemon = run(*WEB, model=own_model)
    page = Client.of(daemon)
    assert cli("train", clips, "-o", own_model, "--voice=mfcc", "--both=come here", "--no-rule=turn left")[0] == 0
    assert trained_rules(page, own_model, confirmed=False) == {"come here": "both", "stop": "priority"}

    laptop = shutil.copytree(clips, tmp_path / "laptop")
    assert cli("train", laptop, "-o", own_model, "--voice=mfcc", "--no-rule=stop", "--priority=come here")[0] == 0
    daemon.process.send_signal(signal.SIGHUP)
    daemon.until_said("reloaded")
    assert trained_rules(page, own_model, confirmed=False) == {"come here": "priority"}


def test_it_asks_before_it_forgets_what_a_laptop_taught_it_to_ignore(run, microphone, clips, tmp_path):
    laptop = shutil.copytree(clips, tmp_path / "laptop")
    for folder, person in ((laptop, "synthetic-1"), (clips, "synthetic-2")):
        shutil.copytree(DEMO / "clips" / "turn right" / person, folder / "_other")
    avedge.train(laptop, voice="mfcc").save(model := tmp_path / "robot.avedge")
    page = Client.of(run(*WEB, model=model))
    assert "'_other'" in page.post("train", confirmed=False)["error"]
    shutil.copytree(laptop / "_other", clips / "_other" / "bo")
    assert trained_rules(page, model, confirmed=False) == {}


def test_with_a_camera_alone_and_no_training_it_records_and_lets_go_when_left(run, camera, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['sklearn'] = sys.modules['sounddevice'] = None")
    variables = {"PYTHONPATH": str(tmp_path), "HOME": str(tmp_path)}
    daemon = run(*WEB, "--camera", camera.url, model=tmp_path / "clips", variables=variables)
    page = Client.of(daemon)
    assert "[train]" in page.get("library")["obstacle"] == page.post("train", confirmed=True)["error"]
    assert not daemon.children()
    assert "[mic]" in page.until(lambda live: live["devices"]["voice"]["problem"])["devices"]["voice"]["problem"]
    page.post("record", command="wave", streams=["gesture"], count=3)
    page.until(lambda live: live["recording"]["phase"] == "go")
    camera.play(take("stop").images)
    page.until(lambda live: live["recording"]["saved"])
    assert streams_in(tmp_path / "clips" / "wave" / "1.mp4") == {"video"}
    daemon.until(lambda: not daemon.children())
    assert page.until(lambda live: not live["recording"]["running"])["recording"]["error"] is None


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    home = tmp_path_factory.mktemp("guarded")
    shutil.copytree(DEMO / "clips" / "stop", home / "clips" / "stop")
    (home / "private.wav").write_text("private")
    with Daemon(home / "clips", *WEB, "--microphone=none", "--camera=none", variables={"HOME": str(home)}) as daemon:
        yield daemon, Client.of(daemon)


def test_it_listens_on_loopback_only_and_everything_needs_the_token(guarded):
    daemon, page = guarded
    (listener,) = (each for each in psutil.Process(daemon.process.pid).net_connections() if each.status == "LISTEN")
    assert listener.laddr.ip == "127.0.0.1"
    own_take = page.get("library")["commands"][0]["takes"][0]["id"]
    for path in ("", "page.js", "api/live?picture", "api/library", f"api/takes/{own_take}"):
        status, _, headers = page.raw("GET", page.prefix + path)
        assert (status, headers["Cache-Control"]) == (200, "no-store")
        assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
        for prefix in ("/", f"{page.prefix[:-2]}/", f"{page.prefix[:-1]}x/", "/%C3%A9/"):
            assert page.raw("GET", prefix + path)[0] == 403


def test_host_and_origin_are_checked(guarded):
    _, page = guarded
    for host, status in (("localhost:9", 200), ("[::1]:9", 200), ("other.example", 403), ("localhost.example", 403)):
        assert page.raw("GET", page.prefix, Host=host)[0] == status
    for origin in ({}, {"Origin": "null"}, {"Origin": "http://other.example"}, {"Origin": "http://127.0.0.1:9"}):
        assert page.raw("POST", f"{page.prefix}api/sensitivity", '{"value": 1}', **origin)[0] == 403
    assert page.raw("GET", f"{page.prefix}api/live", Origin="http://other.example")[0] == 403
    assert page.get("live")["sensitivity"] == 0.5


def test_bad_requests_are_refused_and_reach_no_other_file(guarded):
    daemon, page = guarded
    origin, action = {"Origin": f"http://{page.host}"}, f"{page.prefix}api/name"
    assert page.raw("POST", action, Content_Length="300000", **origin)[0] == 413
    assert page.raw("POST", action, iter([b" " * 130_000] * 2), **origin)[0] == 413
    for body in (b"", b"\xff", b"[" * 100_000, b"[]"):
        assert page.raw("POST", action, body, **origin)[0] == 400
    outside = base64.urlsafe_b64encode(b"../private.wav").decode()
    for path in (f"api/takes/{outside}", "api/takes/%00", "..%2Fguard.py", "../guard.py", "api/moments/1"):
        assert page.raw("GET", page.prefix + path)[0] in (400, 404)
    fields = ("value", "kind", "name", "command", "rule", "person", "streams", "count", "ids", "ticket", "number")
    for name in ("sensitivity", "name", "rule", "record", "delete", "restore", "correct", "train", "go-back"):
        for junk in (None, -1, 10**400, float("nan"), "\0", "x" * 5000, [outside], {}):
            assert page.post(name, **dict.fromkeys(fields, junk))["error"]
    with socket.create_connection(("127.0.0.1", int(page.host.partition(":")[2]))) as connection:
        connection.sendall(b"\x16\x03\x01 not HTTP\r\n\r\n")
        assert b" 400 " in connection.recv(100)
    assert len(page.get("library")["commands"][0]["takes"]) == 9
    assert len(daemon.log) == 2


def test_mistakes_on_the_command_line_get_one_line(guarded, run, cli, tmp_path):
    daemon = run("--web", "--web-port", guarded[1].host.partition(":")[2], model=tmp_path / "clips")
    assert (daemon.wait(), len(daemon.log), len(daemon.said("is in use"))) == (1, 1, 1)
    daemon = run(*WEB, "--voice", "bultin", model=tmp_path / "clips")
    assert (daemon.wait(), len(daemon.log), len(daemon.said("is no voice encoder"))) == (1, 1, 1)
    for arguments, words in (
        ([], "name a model"),
        (["m.avedge", "--clips", "clips"], "add --web"),
        (["m.avedge", "--web", "--audio", "a.wav"], "leave out --audio"),
        (["a.avedge", "b.avedge", "--web"], "one model"),
        ([tmp_path / "no" / "m.avedge", "--web"], "cannot be written"),
    ):
        status, _, err = cli("run", *arguments)
        assert (status, len(err.splitlines()), words in err) == (1, 1, True)
