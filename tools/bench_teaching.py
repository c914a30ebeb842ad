"""Measures teaching on the test rigs: a newcomer's first minutes, the page's cost, and large folders.

python tools/bench_teaching.py [--voice ENCODER] [--screenshot docs/page.png] [newcomer] [cost] [folders]
"""

import argparse
import importlib
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import psutil

import avedge
from avedge.media.decode import Sound, replay
from avedge.media.footage import Footage

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
browser, camera, daemon, microphone, sshd, takes = (
    importlib.import_module(f"rigs.{name}") for name in ("browser", "camera", "daemon", "microphone", "sshd", "takes")
)
COMMANDS = ("stop", "come here", "turn left")
WEB = ("--web", "--web-port", 0)
ENTER = "\n"


def newcomer(folder: Path, options: argparse.Namespace, sound: Any, picture: Any) -> None:
    def give(command: str, number: int, person: str = "synthetic-1") -> Any:
        take = takes.lesson(command, number, person)
        picture.play(take.images)
        return sound.play(take.sound)

    def until_asked(saved: int) -> None:
        page.until(lambda: page.texts("#prompt.go") and len(page.texts("#dots .done")) == saved)

    flags = ["--camera", picture.url, "--name", "rover", *(["--voice", options.voice] if options.voice else [])]
    variables = sound.variables | {"HOME": str(Path.home()), "XDG_STATE_HOME": str(folder)}
    with browser.Browser() as page, daemon.Daemon(folder / "clips", *WEB, *flags, variables=variables) as robot:
        started_s = time.monotonic()
        page.driver.get(browser.Client.of(robot).url)
        page.until(lambda: page.texts(".streams .pill") == ["Working", "Working"])
        for command in COMMANDS:
            page.tab_to("A new command")
            page.press(command, ENTER)
            page.until(lambda: page.focused().startswith("Record"))
            page.press(ENTER)
            for number in (1, 2, 3):
                until_asked(number - 1)
                give(command, number)
            page.until_text("#toast", command)
        print(f"nine takes recorded: {time.monotonic() - started_s:.0f} s")
        page.use("Train")
        page.until_text("#train-status", "Trained")
        print(f"trained: {time.monotonic() - started_s:.0f} s")
        for count, command in enumerate(COMMANDS, 1):
            player = give(command, 1)
            assert robot.until_events(count)[-1] == command
            player.wait()
            time.sleep(2)
        print(f"each command recognised: {time.monotonic() - started_s:.0f} s")
        if options.screenshot:
            page.resize(1100, 830)
            page.js("(document.querySelector('#advice').open = false, document.activeElement.blur(), scroll(0, 0))")
            sound.play(takes.lesson("stop", 2).sound)
            picture.play(takes.lesson("turn left", 2).images)
            time.sleep(5)
            give("stop", 2)
            time.sleep(1)
            page.driver.save_screenshot(shot := str(folder / "shot.png"))
            palette = "split[a][b];[a]palettegen[p];[b][p]paletteuse=dither=none"
            subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-y", "-i", shot, "-vf", palette, options.screenshot])


def cost(folder: Path, options: argparse.Namespace, sound: Any, picture: Any) -> None:
    """The daemons run side by side, so that whatever else the machine does falls on all alike."""
    avedge.train(takes.DEMO / "clips", voice=options.voice).save(model := folder / "robot.avedge")
    with ExitStack() as stack:
        robots = {
            title: stack.enter_context(daemon.Daemon(model, "--camera", picture.url, *flags, variables=sound.variables))
            for title, flags in (("no page", ()), ("page closed again", WEB), ("page open", WEB))
        }
        browser.Client.of(robots["page closed again"]).until(lambda live: live["level_db"])
        page = browser.Client.of(robots["page open"])

        def watch(length_s: float) -> None:
            for _ in range(round(10 * length_s)):
                page.get("live?picture")
                time.sleep(0.1)

        def used() -> list[float]:
            groups = ([psutil.Process(robot.process.pid), *robot.children()] for robot in robots.values())
            return [sum(sum(process.cpu_times()[:2]) for process in group) for group in groups]

        watch(15)
        before, started_s = used(), time.monotonic()
        watch(60)
        for (title, robot), first_s, last_s in zip(robots.items(), before, used(), strict=True):
            share, memory = (last_s - first_s) / (time.monotonic() - started_s), psutil.Process(robot.process.pid)
            print(f"{title}: {share:.2%} of a core, {memory.memory_info().rss / 1e6:.0f} MB in the main process")


def milliseconds(job: Callable[[], object], runs: int = 5) -> int:
    times_s = []
    for _ in range(runs):
        started_s = time.perf_counter()
        job()
        times_s.append(time.perf_counter() - started_s)
    return round(1000 * statistics.median(times_s))


def folder_times(folder: Path, people: int, server: Any, page: Any) -> dict[str, int]:
    from avedge.teach.folder import ClipFolder

    clips = folder / str(people)
    for person in range(people):
        for index, path in enumerate(sorted((takes.DEMO / "clips").glob("*/synthetic-1/*"))):
            (target := clips / path.parts[-3] / f"person {person}" / path.name).parent.mkdir(
                parents=True, exist_ok=True
            )
            target.write_bytes(path.read_bytes() + b"\0\0\0\x10free" + b"%04d%04d" % (person, index))
    pieces = list(replay(path, path))
    footage = Footage([p for p in pieces if isinstance(p, Sound)], [p for p in pieces if not isinstance(p, Sound)])
    pull = [sys.executable, "-m", "avedge", "pull", "--ssh-config", server.config, "--from", clips, "robot"]
    with daemon.Daemon(clips, *WEB, "--microphone=none", "--camera=none", variables={"HOME": str(folder)}) as robot:
        client = browser.Client.of(robot)
        first = client.get("library")["commands"][0]["takes"][0]["id"]

        def pulled() -> None:
            subprocess.run([*pull, folder / f"pulled {people}"], check=True, stdout=subprocess.DEVNULL)

        return {
            "open the page": milliseconds(lambda: (page.driver.get(client.url), page.until_text("#commands", "stop"))),
            "list the takes": milliseconds(lambda: client.get("library")),
            "live state": milliseconds(lambda: client.get("live?picture")),
            "delete and undo": milliseconds(lambda: client.post("restore", **client.post("delete", ids=[first]))),
            "first pull": milliseconds(pulled, 1),
            "pull again": milliseconds(pulled),
            "save a take": milliseconds(lambda: ClipFolder(clips).add("stop", "new", footage.encoded(), ".mp4")),
        }


def folders(folder: Path, *_: object) -> None:
    with sshd.Sshd(folder) as server, browser.Browser() as page:
        for people in (2, 20, 200):
            print(f"{12 * people} takes, in ms: {folder_times(folder, people, server, page)}")


def main() -> None:
    parts = {part.__name__: part for part in (newcomer, cost, folders)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*parts])
    parser.add_argument("--voice")
    parser.add_argument("--screenshot", type=Path)
    options = parser.parse_args()
    for name in options.parts:
        still = takes.lesson("stop", 1).images[0]
        with tempfile.TemporaryDirectory() as folder, microphone.Microphone() as sound, camera.Camera(still) as picture:
            parts[name](Path(folder), options, sound, picture)


if __name__ == "__main__":
    main()
