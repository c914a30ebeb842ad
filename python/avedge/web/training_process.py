"""The process that trains for the page, and gives way to recognition in time and in memory."""

import json
import os
from contextlib import suppress
from pathlib import Path

from avedge.errors import AvedgeError
from avedge.live.sources.wire import read_request


def main() -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    request = read_request()

    def say(**facts: object) -> None:
        answers.write(f"{json.dumps(facts)}\n")

    with suppress(OSError, AttributeError):
        os.nice(5)
        Path("/proc/self/oom_score_adj").write_text("1000")
    try:
        from avedge.learn.train import train

        output = request.pop("output")
        train(**request, progress=lambda stage, done, total: say(stage=stage, done=done, total=total)).save(output)
        say(problems=[])
    except AvedgeError as error:
        say(problems=str(error).splitlines())
    except Exception as error:  # nobody sees this process's stderr
        say(problems=[f"training failed with {error!r}; run avedge train on the folder to see more"])
    os._exit(0)


if __name__ == "__main__":
    main()
