import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from avedge.cli.tables import print_table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path)
    parser.add_argument("--json", action="store_true", help="as one JSON object")


def run(options: Namespace) -> None:
    from avedge.files import digest
    from avedge.model.file import read

    model, version = read(options.model)
    stored = {"format": version, "sha256": digest(options.model), "bytes": options.model.stat().st_size}
    facts = {"kind": model.tag, **stored, "advice": model.advice, **model.summary()}
    if options.json:
        print(json.dumps(facts))
        return
    size = f"{facts['bytes'] / 1e6:.1f} MB, of which the voice encoder is {facts['encoder_bytes'] / 1e6:.1f}"
    print(f"{options.model}: {facts['kind']}, format {facts['format']}, {size}\nsha256: {facts['sha256']}")
    print(f"Taught by {facts['people']} {'person' if facts['people'] == 1 else 'people'}; ", end="")
    (_print_words if facts["kind"] == "words" else _print_commands)(facts)
    for note in facts["advice"]:
        print(note)


def _print_words(facts: dict[str, Any]) -> None:
    print(f"{facts['sentences']} sentences; states a word: {facts['states']}; Gaussians a state: {facts['mixtures']}\n")
    words = [
        [w["name"], w["takes"], "yes" * w["begins"], "yes" * w["ends"], " ".join(w["followers"])]
        for w in facts["words"]
    ]
    print_table(["word", "takes", "begins", "ends", "may be followed by"], words)
    readers = [
        [r["stream"], r["clarity_db"] and f"{r['clarity_db']:.0f}", f"{100 * (1 - r['word_error']):.1f}", r["penalty"]]
        for r in facts["readers"]
    ]
    print_table(["stream", "SNR, dB", "held-out word accuracy, %", "insertion penalty"], readers)


def _print_commands(facts: dict[str, Any]) -> None:
    print(f"method: {facts['method']}\n")
    commands = [
        [
            c["name"],
            c["takes"],
            ", ".join([*c["streams"], *map("{text!r} ({language})".format_map, c["typed"])]),
            ", ".join(c["alone"]),
            c["rule"],
        ]
        for c in facts["commands"]
    ]
    print_table(["command", "takes", "taught with", "enough alone", "marked"], commands)
    streams = [
        [name, s["descriptors"], s["references"], ", ".join(s["terms"]), f"{s['weight']:.2f}"]
        for name, s in facts["streams"].items()
    ]
    print_table(["stream", "descriptors", "references", "kernel terms", "weight"], streams)
