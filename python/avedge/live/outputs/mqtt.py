"""Commands and health to an MQTT broker, and mutes from it."""

import json
import logging
import re
import threading
import time
from dataclasses import asdict

from paho.mqtt.client import MQTTMessage

from avedge.live.engine import Engine
from avedge.live.events import LiveEvent
from avedge.live.outputs.broker import Broker
from avedge.live.outputs.home_assistant import discovery
from avedge.live.outputs.outbox import Outbox

log = logging.getLogger(__name__)

_POLL_S = 0.25


def topic_level(name: str) -> str:
    """The name as one level, whatever it holds."""
    return re.sub("[/+#%]", lambda match: f"%{ord(match[0]):02X}", name)


class Mqtt:
    """Everything goes at QoS 0: at any other, the client or the broker would keep a command and send it late."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._settings = engine, engine.settings.mqtt
        self._base = f"{self._settings.topic.rstrip('/')}/{topic_level(engine.settings.name)}"
        self._outbox = Outbox("the broker")
        self._due_s = 0.0
        self._last_states: object = None
        self._announced: dict[str, str] = {}
        self._rivalled = False
        self._broker = Broker(self._settings, engine.settings.max_age_s, self._connected)
        self._client = self._broker.client
        self._client.will_set(f"{self._base}/status", "offline", retain=True)
        self._client.message_callback_add(f"{self._base}/mute/+", self._mute)
        self._client.message_callback_add(f"{self._base}/health", self._check_rival)
        self._broker.start()
        self._thread = threading.Thread(target=self._run, name="mqtt", daemon=True)
        self._thread.start()

    def send(self, event: LiveEvent) -> None:
        self._outbox.send(event)

    def close(self) -> None:
        self._outbox.close()
        self._thread.join(0.3)
        self._client.publish(f"{self._base}/status", "offline", retain=True)
        self._broker.close()

    def _run(self) -> None:
        while (event := self._outbox.take(_POLL_S)) or not self._outbox.closed:
            if event:
                self._publish(event)
            if self._client.is_connected() and not self._outbox.closed:
                self._beat()

    def _publish(self, event: LiveEvent) -> None:
        # A frozen broker would find the command in its socket later, and pass it on. So it has to answer first.
        while event.remaining_s > 0:
            if self._broker.answers(min(event.remaining_s, 1)) and event.remaining_s > 0:
                self._client.publish(f"{self._base}/command", event.to_json())
                return
        self._outbox.report_dropped(event)

    def _beat(self) -> None:
        health = self._engine.health()
        if self._settings.home_assistant and self._engine.has_model:
            commands = self._engine.model.commands_listed or None
            messages = discovery(self._settings, self._base, health.robot, commands, health.streams)
            for topic in messages.keys() | self._announced.keys():
                if messages.get(topic) != self._announced.get(topic):
                    self._client.publish(topic, messages.get(topic, ""), retain=True)
            self._announced = messages
        states = health.healthy, [(name, each.state, each.muted_s > 0) for name, each in health.streams.items()]
        if states != self._last_states or time.monotonic() >= self._due_s:
            self._last_states, self._due_s = states, time.monotonic() + self._settings.heartbeat_s
            # Each time, because the will of a run that lost power may fire after this one has connected.
            self._client.publish(f"{self._base}/status", "online", retain=True)
            self._client.publish(f"{self._base}/health", json.dumps(asdict(health) | {"run": self._broker.client_id}))

    def _connected(self) -> None:
        self._client.subscribe([(f"{self._base}/mute/+", 0), (f"{self._base}/health", 0)])
        self._due_s, self._announced = 0.0, {}

    def _mute(self, client: object, userdata: object, message: MQTTMessage) -> None:
        if message.retain:  # from some time in the past, and it would come again at each connection
            return
        try:
            self._engine.mute(message.topic.rpartition("/")[2], float(message.payload))
        except ValueError:
            log.warning("ignored a mute: send seconds, 0 to 600, to %s/mute/voice or /mute/gesture", self._base)

    def _check_rival(self, client: object, userdata: object, message: MQTTMessage) -> None:
        if not (self._rivalled or message.retain or self._broker.client_id.encode() in message.payload):
            self._rivalled = True
            log.warning("another daemon also publishes to %s: give each robot its own name", self._base)
