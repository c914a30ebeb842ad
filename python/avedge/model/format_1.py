"""Rewrites the manifest of a format 1 model as format 2. That release kept the constants below in its code."""

from typing import Any

import numpy as np

from avedge.features.voice.vad import vad_graph
from avedge.schema import Tensors

_Json = dict[str, Any]

_ENDPOINTING = {
    "encoder": "vad",
    "likely": 0.4,
    "sure": 0.4,
    "reach_s": 0,
    "least_speech_s": 0.1,
    "lull_s": 0.16,
    "pause_s": 0.16,
    "close_s": 0.46,
    "margin_s": 0.3,
    "longest_s": 5.5,
    "ringing_db": 24,
    "above_background_db": 15,
    "farther_db": 5,
}
_PAUSES = {
    "lull_s": 0.12,
    "pause_s": 0.32,
    "hold_s": 1.2,
    "longest_s": 6,
    "settle_s": 0.4,
    "lead_s": 0.5,
    "fidget_share": 0.12,
}
_DTW = {"step_costs": [0.1, 0, 0.1, 0.3], "least_similarity": -0.2, "part_steps": 10, "backward_templates": 3}
_FUSION = {
    "agreement": 4,
    "clear": -1.5,
    "objection_lead": 2,
    "least_lead": 1.5,
    "priority_allowance": 1,
    "sensitivity_range": 6,
    "fair_quality": 0.3,
    "quality_slope": 4,
    "window_s": 1.6,
    "wait_s": 1.7,
    "long_wait_s": 3,
    "row_margin": 2.5,
    "priority_wait_s": 0.5,
    "repeat_s": 0.64,
    "reply_s": 1.5,
}
_LIMITS = {
    "lone_misfit": 2,
    "least_lead": 20,
    "most_lone_error": 0.1,
    "fit_slope": 8,
    "still_lips": 0.25,
    "lively_lips": 0.5,
    "misfit_frames": 40,
    "fewest_takes": 6,
    "most_rare_share": 0.1,
    "sensitivity_range": 6,
}


def migrated(kind: str, old: _Json, tensors: Tensors) -> _Json:
    """It adds the VAD to the tensors. With no recordings there are no templates to search for."""
    tensors["vad"] = np.frombuffer(vad_graph(), np.uint8)
    return _words(old) if kind == "words" else _commands(old, tensors)


def _commands(old: _Json, tensors: Tensors) -> _Json:
    streams = {
        "voice": {"encoder": old["voice_graph"], "endpointing": _ENDPOINTING, "templates": None},
        "gesture": {"descriptors": old["gesture_descriptors"], "pauses": _PAUSES},
    }
    joint = old["commands"]["joint"]
    ignores = any((tensors[scorer["heads"]["classes"]] < 0).any() for scorer in old["streams"].values())
    return old | {
        "commands": old["commands"] | {"fusion": _FUSION, "joint": joint and {"type": "paper", **_heads(joint)}},
        "streams": {name: {"type": name, **streams[name]} for name in old["streams"]},
        "classifiers": {
            name: _heads(scorer)
            | {"kernel": _kernel(scorer["kernel"]), "prefixes": scorer["beginnings"], "anywhere": None}
            for name, scorer in old["streams"].items()
        },
        "rule_history": {},
        "phrases": {},
        "ignored_takes": ["unknown"] * ignores,
    }


def _heads(old: _Json) -> _Json:
    """Its blend and each of its gates become a line."""
    own, blend = old["acceptance"], old["acceptance"]["blend"]
    ranking = {name: blend[name] for name in ("score", "lead", "closeness")}
    lines = [(ranking | {"consensus": blend["found"], "noise": blend["noise"]}, own["bar"], 1)]
    if own["least_closeness"] is not None:
        lines += [({"closeness": 1}, own["least_closeness"], 200), ({"closeness": 1, "ignored": -1}, 0, 200)]
    if own["least_part"] is not None:
        lines.append(({"weakest": 1}, own["least_part"], 50))
    calibration = {"ranking": ranking, "contrast": blend["contrast"]}
    calibration["lines"] = [dict(zip(("slopes", "threshold", "scale"), line, strict=True), raises=[]) for line in lines]
    return old | {"svms": old["heads"] | {"neighbours": {"share": 1 / 3, "most": 9}}, "calibration": calibration}


def _kernel(old: _Json) -> _Json:
    stored = "counts" if old["form"] else "roots"
    terms = [
        t | {"codebook": t["stored_codebook"], stored: t["stored_histograms"], "norm": t["plain_norm"]}
        for t in old["histograms"]
    ]
    dtw = old["alignment"] and old["alignment"] | {"templates": old["alignment"]["stored_tracks"], **_DTW}
    return old | {
        "type": "paper" if old["form"] else "default",
        "whitening": old["projection"],
        "histograms": terms,
        "dtw": dtw,
    }


def _words(old: _Json) -> _Json:
    return old | {
        "lexicon": old["lexicon"] | {"stay_probabilities": old["lexicon"]["stay_chances"]},
        "mfcc": old["voice_graph"],
        "endpointing": _ENDPOINTING | {"margin_s": 0.9, "pause_s": 0.44},  # what suits its training clips
        "limits": _LIMITS,
    }
