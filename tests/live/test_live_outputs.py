"""stdout, MQTT and Python, with consumers that are slow or gone."""

import asyncio
import json
import os
import time

import numpy as np
import psutil
import pytest

import avedge
from rigs import broker as broker_rig
from rigs import microphone as sound_rig
from rigs.processes import PATIENCE_S, wait_for
from rigs.takes import take

pytestmark = pytest.mark.rig(*sound_rig.PROGRAMS, *broker_rig.PROGRAMS)

COMMAND, HEALTH, STATUS = (f"avedge/rover/{leaf}" for leaf in ("command", "health", "status"))


def capture_processes():
    ours = (each.info for each in psutil.process_iter(["ppid", "cmdline"]) if each.info["ppid"] == os.getpid())
    return [each for each in ours if "avedge.live" in str(each["cmdline"])]


def test_three_daemons_share_a_broker_and_no_command_is_retained(run, microphone, broker):
    watcher, levels = broker.watch(), {"rover": "rover", "a/b+#": "a%2Fb%2B%23", "قف": "قف"}
    daemons = [run("--mqtt", broker.url, "--name", name) for name in levels]
    for daemon in daemons:
        daemon.until_said("is open") and daemon.until_said("is connected")
    microphone.play(take("stop").sound)
    for daemon, (name, level) in zip(daemons, levels.items(), strict=True):
        (event,) = daemon.until(lambda level=level: watcher.json(f"avedge/{level}/command"))
        assert (event["command"], event["robot"], event["sequence"]) == ("stop", name, 1)
        assert not daemon.said("is lost") and not daemon.said("another daemon")

    daemons[0].process.kill()
    daemons[2].process.terminate()
    wait_for(lambda: watcher.texts(STATUS)[-1] == watcher.texts("avedge/قف/status")[-1] == "offline")
    late = broker.watch()
    wait_for(lambda: late.texts(STATUS) == ["offline"] and late.texts("avedge/قف/status"))
    assert not [message.topic for message in late.messages if message.retain and "status" not in message.topic]

    run("--mqtt", broker.url, "--name", "a/b+#")
    daemons[1].until_said("another daemon")


@pytest.mark.parametrize("outage", ["restart", "freeze"])
def test_a_command_from_a_broker_outage_is_dropped_and_later_ones_arrive(run, microphone, broker, outage):
    daemon, watcher = run("--mqtt", broker.url, max_age_s=2), broker.watch()
    daemon.until_said("is open") and daemon.until_said("is connected")
    broker.kill() if outage == "restart" else broker.freeze()
    microphone.play(take("come here").sound)
    daemon.until_said("dropped event 1", "broker")
    assert daemon.until_events(1) == ["come here"]  # stdout was not held up
    if outage == "restart":
        broker.start()
        watcher = broker.watch()
        daemon.until_said("works again")
        assert len(daemon.said("the broker", ";")) == 1
    else:
        broker.thaw()
    microphone.play(take("stop").sound)
    assert [event["sequence"] for event in daemon.until(lambda: watcher.json(COMMAND))] == [2]


def test_the_heartbeat_shows_mutes_and_faults_and_a_mute_expires(run, microphone, broker):
    watcher = broker.watch()
    watcher.client.publish("avedge/rover/mute/voice", "600", retain=True).wait_for_publish()
    daemon = run("--mqtt", broker.url, toml="mqtt.heartbeat_s = 600\nmqtt.home_assistant = true")

    def voice():
        return watcher.json(HEALTH)[-1]["streams"]["voice"]

    daemon.until(lambda: watcher.json(HEALTH) and watcher.json(HEALTH)[-1]["healthy"])
    assert voice()["muted_s"] == 0
    for payload in ("nan", "forever", "1e9", "100"):
        watcher.client.publish("avedge/rover/mute/voice", payload)
    daemon.until(lambda: 0 < voice()["muted_s"] <= 100)
    daemon.until_said("ignored a mute", times=3)
    microphone.play(take("come here").sound).wait()
    watcher.client.publish("avedge/rover/mute/voice", "0.3")
    daemon.until(lambda: voice()["muted_s"] == 0)
    microphone.play(take("stop").sound)
    assert daemon.until_events(1) == ["stop"]

    microphone.kill()
    daemon.until(lambda: voice()["problem"] and not watcher.json(HEALTH)[-1]["healthy"])

    late = broker.watch()
    wait_for(lambda: sum(message.topic.endswith("/config") for message in late.messages) == 3)
    configs = {m.topic.split("/")[1]: json.loads(m.payload) for m in late.messages if m.topic.endswith("/config")}
    assert sorted(configs["event"]["event_types"]) == ["come here", "stop", "turn left", "turn right"]
    assert [configs[kind]["state_topic"] for kind in ("event", "sensor")] == [COMMAND, HEALTH]
    assert {config["availability_topic"] for config in configs.values()} == {STATUS}


def test_tls_and_credentials_which_never_reach_the_log(run, camera, tmp_path):
    (tmp_path / "password").write_text("s3cret\n")
    with broker_rig.Broker(tmp_path, login=("robot", "s3cret")) as broker:
        camera.kill()
        flags = "--mqtt", broker.secure_url, "--microphone", "none"
        flags += "--camera", camera.url.replace("//", "//admin:s3cret@") + "?key=s3cret"
        trust, login = 'mqtt.ca_file = "broker.crt"\n', 'mqtt.username = "robot"\nmqtt.password_file = "password"'
        variables = {"AVEDGE_MQTT_USERNAME": "robot", "AVEDGE_MQTT_PASSWORD": "s3cret"}
        watcher = broker.watch()
        outcomes = [
            (run(*flags, toml=trust + login), "is connected"),
            (run(*flags, toml=trust, variables=variables), "is connected"),
            (run(*flags, toml=trust + login, variables={"AVEDGE_MQTT_PASSWORD": "s3cret?"}), "refuses"),
            (run(*flags, toml=login), "mqtt.ca_file"),
        ]
        for daemon, outcome in outcomes:
            daemon.until_said(outcome) and daemon.until_said("the camera")
            assert not daemon.said("s3cret")
        wait_for(lambda: any("the camera" in text for text in watcher.texts(HEALTH)))
        assert "s3cret" not in "".join(watcher.texts(HEALTH))


def test_events_that_go_stale_behind_an_unread_line_of_stdout_are_dropped(run, microphone):
    daemon = run(max_age_s=2, read_stdout=False)
    daemon.until_said("is open")
    microphone.play(np.concatenate([take("come here").sound, take("turn left").sound]))
    daemon.until_said("dropped event 2", "stdout")
    daemon.read_stdout()
    microphone.play(take("stop").sound)
    assert daemon.until_events(2) == ["come here", "stop"]


def test_a_closed_stdout_ends_the_daemon_only_if_it_was_the_one_output(run, microphone, broker):
    watcher = broker.watch()
    alone, publishing = run(read_stdout=False), run("--mqtt", broker.url, read_stdout=False)
    for daemon in (alone, publishing):
        daemon.process.stdout.close()
        daemon.until_said("is open")
    for count in (1, 2):
        microphone.play(take("stop").sound)
        publishing.until(lambda count=count: len(watcher.json(COMMAND)) == count)
    assert alone.wait() == 141
    assert len(alone.said("stdout is closed")) == len(publishing.said("stdout is closed")) == 1


def test_a_handler_that_blocks_for_5_s_stalls_nothing_and_gets_no_stale_event(model_path, microphone):
    listener, handled = avedge.listen(avedge.load(model_path), camera="none"), []
    wait_for(lambda: listener.health().healthy)
    microphone.play(take("stop").sound)
    for event in listener:
        handled.append((event.sequence, event.command))
        if len(handled) == 2:
            break
        microphone.play(take("come here").sound)
        wait_for(lambda: listener.health().sequence == 2)
        time.sleep(3.5)
        microphone.play(take("turn left").sound)
    assert handled == [(1, "stop"), (3, "turn left")]
    wait_for(lambda: not capture_processes())


def test_asyncio_with_watching_muted_from_python(model_path, microphone, camera):
    async def main():
        async with avedge.listen_async(model_path, camera=camera.url, max_age_s=20) as ears:

            async def act():
                await asyncio.to_thread(wait_for, lambda: ears.health().healthy)
                ears.mute("gesture", 60)
                camera.play(take("stop").images)
                await asyncio.to_thread(time.sleep, 2.5)
                microphone.play(take("come here").sound)

            acting = asyncio.create_task(act())
            async with asyncio.timeout(PATIENCE_S):
                async for event in ears:
                    await acting
                    return event.command

    assert asyncio.run(main()) == "come here"
    wait_for(lambda: not capture_processes())


def test_a_decision_that_an_outage_held_up_is_stale(model_path, microphone, monkeypatch):
    def decide(self, samples, sample_rate, time_s):
        ends_s = {"held up": time_s - 60, "prompt": time_s - 0.3}
        return [avedge.Event(command, 0.9, end_s - 1, end_s, time_s, {}) for command, end_s in ends_s.items()]

    monkeypatch.setattr(avedge.Recognizer, "push_audio", decide)
    with avedge.listen(model_path, camera="none", max_age_s=20) as listener:
        assert listener.get(PATIENCE_S).command == "prompt"
