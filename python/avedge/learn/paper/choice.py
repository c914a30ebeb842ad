"""What `--method` and `--kernel` ask for."""

import itertools
from dataclasses import dataclass

from avedge.errors import SettingError
from avedge.learn.paper.settings import Settings
from avedge.model.commands import DEFAULT_METHOD
from avedge.model.paper.forms import PAPER_FORMS, Form

# For each method, the streams that each of its kernels compares.
_TERMS = {
    "aud": (("voice",),),
    "vid": (("gesture",),),
    "cat": (("voice", "gesture"),),
    "cws": (("voice",), ("gesture",)),
    "mkl": (("voice",), ("gesture",)),
}


@dataclass(frozen=True)
class Choice:
    method: str
    cells: tuple[tuple[Form, ...], ...]  # the candidates, with a kernel for each term
    settings: Settings

    @property
    def terms(self) -> tuple[tuple[str, ...], ...]:
        return _TERMS[self.method]

    @property
    def streams(self) -> tuple[str, ...]:
        return tuple(itertools.chain(*self.terms))


def choose(method: str, kernel: str | None, settings: Settings | None) -> Choice | None:
    """None for the default. `kernel` is NAME or NAME=PARAMETER, or two with a comma: the voice's, the gesture's."""
    method = method.lower()
    if method == DEFAULT_METHOD:
        if kernel is not None or settings is not None:
            raise SettingError(f"the default has its own kernel and settings; add a method: {', '.join(_TERMS)}")
        return None
    if method not in _TERMS:
        raise SettingError(f"the method is {method!r}: give one of {DEFAULT_METHOD}, {', '.join(_TERMS)}")
    candidates, count = [_forms(each) for each in (kernel or "chi2").split(",")], len(_TERMS[method])
    if len(candidates) not in (1, count):
        raise SettingError(f"the kernel is {kernel!r}: give one, or for cws and mkl two")
    cells = itertools.product(*candidates, repeat=count // len(candidates))
    return Choice(method, tuple(cells), settings or Settings())


def _forms(text: str) -> list[Form]:
    name, given, parameter = text.strip().partition("=")
    Form.of(name)
    if not given:
        return [form for form in PAPER_FORMS if form.kernel == name]
    try:
        value = float(parameter)
    except ValueError:
        raise SettingError(f"the kernel is {text!r}: give a number after the =, as in chi2=0.5") from None
    return [Form(name, value)]
