"""Rewrites the manifest of a format 1 model as format 2. That release kept the constants below in its code."""

import hashlib
from typing import Any

import numpy as np

from avedge.features.voice.vad import vad_graph
from avedge.schema import Tensors

_Json = dict[str, Any]

_ENDPOINTING = {
    "vad": "vad",
    "threshold": 0.4,
    "least_speech": 4,
    "margin_s": 0.3,
    "pause_s": 0.16,
    "close_s": 0.46,
    "longest_s": 5.5,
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
# Training knew the built-in encoder by its name. Appended to its graph, these protobuf fields are the metadata instead.
_BUILTIN_SHA256 = "6304fdbe6def49a2b3303bbe5641a6b09973f43ad4e968b7f2a87b3c5d7ef891"
_BUILTIN_METADATA = b"r\x17\n\x0fthreshold_share\x12\x040.68r\x14\n\x0fnoise_allowance\x12\x013"


def migrated(kind: str, old: _Json, tensors: Tensors) -> _Json:
    """It adds the VAD to the tensors."""
    tensors["vad"] = np.frombuffer(vad_graph(), np.uint8)
    if (graph := old["voice_graph"]) and hashlib.sha256(tensors[graph].data).hexdigest() == _BUILTIN_SHA256:
        tensors[graph] = np.frombuffer(tensors[graph].tobytes() + _BUILTIN_METADATA, np.uint8)
    return _words(old) if kind == "words" else _commands(old, tensors)


def _commands(old: _Json, tensors: Tensors) -> _Json:
    streams = {
        "voice": {"encoder": old["voice_graph"], "endpointing": _ENDPOINTING},
        "gesture": {"descriptors": old["gesture_descriptors"], "pauses": _PAUSES},
    }
    joint = old["commands"]["joint"]
    ignores = any((tensors[scorer["heads"]["classes"]] < 0).any() for scorer in old["streams"].values())
    return old | {
        "commands": old["commands"] | {"fusion": _FUSION, "joint": joint and {"type": "paper", **_heads(joint)}},
        "streams": {name: {"type": name, **streams[name]} for name in old["streams"]},
        "classifiers": {
            name: _heads(scorer) | {"kernel": _kernel(scorer["kernel"]), "prefixes": scorer["beginnings"]}
            for name, scorer in old["streams"].items()
        },
        "rule_history": {},
        "ignored_takes": ["unknown"] * ignores,
    }


def _heads(old: _Json) -> _Json:
    own = old["acceptance"]
    calibration = {"blend": own["blend"] | {"consensus": own["blend"]["found"]}, "threshold": own["bar"]}
    calibration |= {"llr_per_closeness": 200, "llr_per_part": 50}
    return old | {"svms": old["heads"] | {"neighbours": {"share": 1 / 3, "most": 9}}, "calibration": own | calibration}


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
