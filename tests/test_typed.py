"""Commands that are typed and not recorded."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import avedge
from acting import commands_in, perform, teach
from avedge.errors import AvedgeError, ClipError
from avedge.learn.piper import PiperReading
from avedge.learn.sources import gather
from avedge.media import rule_file, typed
from avedge.media.typed import Phrase, Reading

pytestmark = pytest.mark.rig("espeak-ng")
SMALL = ("--voice", "builtin")


def phrases_of(source, **options):
    clips, problems = gather(source, {}, options.get("language"))
    assert not problems
    return {(clip.command, clip.typed.phrase.text, clip.typed.phrase.language) for clip in clips if clip.typed}


def test_typed_commands_need_no_clips(cli, tmp_path):
    says = [f"--say={each}" for each in ("go home", "follow me", "halt=stay right there", "_filler=please")]
    status, out, _ = cli("train", *says, "--language", "EN", "-o", path := tmp_path / "robot.avedge", *SMALL)
    assert status == 0 and "3 commands from 4 typed phrases" in out
    said = ["go home", "stay right there", "please follow me", "good morning", "halt"]
    heard = commands_in(avedge.load(path), *perform(16, [(1 + 3 * index, each) for index, each in enumerate(said)]))
    assert heard == ["go home", "halt", "follow me"]
    assert json.loads(cli("inspect", path, "--json")[1])["commands"][2]["typed"] == [
        {"text": "stay right there", "language": "en"}
    ]


@pytest.mark.network
def test_with_the_default_encoder_english_is_also_spoken_by_piper_and_always_alike():
    readings = [PiperReading(Phrase.of("go home", "en"), typed.VOICE_COUNT + index) for index in range(4)]
    assert readings[0].sound().tobytes() == readings[0].sound().tobytes()
    assert all(0.3 < len(each.said()) / 16_000 < 1.2 for each in readings)
    english, german = (avedge.train(say="go home", language=code).summary() for code in ("en", "de"))
    assert [each["streams"]["voice"]["references"] for each in (english, german)] == [20, 12]


def test_typed_and_recorded_takes_mix_and_the_folder_keeps_the_phrases(cli, tmp_path):
    clips = teach(tmp_path / "clips", {"go home": ("go home", None, 0)})
    (clips / "lights off").mkdir()
    options = ("-o", path := tmp_path / "robot.avedge", *SMALL)
    assert cli("train", clips, "--say", "lights off", "--say", "go home=head back", "--wake=go home", *options)[0] == 0
    assert cli("train", clips, "--no-rule=go home", *options)[0] == 0
    model = avedge.load(path)
    assert (model.takes, model.people) == ({"go home": 6, "lights off": 0}, 3)
    assert commands_in(model, *perform(7, [(1, "lights off"), (4, "go home")])) == ["lights off", "go home"]
    assert commands_in(model, *perform(4, [(1, "head back")])) == ["go home"]
    tried = {trial.truth for trial in avedge.evaluate(clips, voice="builtin").trials}
    assert tried == {"go home"}  # a synthetic voice would flatter


def test_a_list_and_the_folders_file_hold_typed_phrases(tmp_path):
    (path := tmp_path / "list.csv").write_text("Command;Text;Language\nhome;geh heim;de\n;Stop;\n_OTHER;shop;en_US\n")
    assert phrases_of(path, language="fr") == {
        ("home", "geh heim", "de"),
        ("Stop", "Stop", "fr"),
        ("_other", "shop", "en-us"),
    }
    (tmp_path / "commands.toml").write_text(
        '[home]\nsay = ["go home", {text = "إلى البيت", language = "ar"}]\n[stop]\nsay = "halt"\nlanguage = "de"\n',
        encoding="utf-8",
    )
    assert phrases_of(tmp_path) == {("home", "go home", "en"), ("home", "إلى البيت", "ar"), ("stop", "halt", "de")}


@pytest.mark.parametrize("language", ["en", "en-us", "de", "ar", "zh", "cmn", "pt-br", "fr", "ja", "hi"])
def test_each_voice_of_a_language_speaks_and_differs(language):
    sounds = [each.sound() for each in Reading(Phrase.of("42", language)).in_every_voice()]
    assert len({each.tobytes() for each in sounds}) == len(sounds) and all(each.std() > 0.01 for each in sounds)


def test_a_phrase_is_only_ever_text():
    plain, odd = (Reading(Phrase.of(text, "en")).sound() for text in ("h@lou", "[[h@lou]]"))
    assert len(odd) == pytest.approx(len(plain), rel=0.05)  # and not read as phonemes
    assert np.std(Reading(Phrase.of("--version", "en")).sound()) > 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "nothing to learn from"),
        ({"say": ["go"], "language": "xx"}, "no language 'xx'"),
        ({"say": ["go"], "language": "german"}, "give de"),
        ({"say": ["go"], "language": "../en"}, "no language"),
        ({"say": ["öffne die Tür"]}, "give its language"),
        ({"say": ["?!"]}, "has no word"),
        ({"say": ["_fillers=please"]}, "give _filler or _other"),
        ({"say": ["=go"]}, "has no name"),
        ({"say": ["go " * 100]}, "over the limit"),
        ({"say": ["123456789 " * 12]}, "takes too long"),
        ({"say": ["go", "_other=go"]}, "listed as both"),
        ({"say": ["_filler=please"]}, "has no command"),
        ({"say": ["go", "stop"], "method": "aud"}, "paper's methods"),
    ],
)
def test_a_bad_phrase_or_language_is_named(options, message):
    with pytest.raises(AvedgeError, match=message):
        avedge.train(voice="builtin", **options)


def test_without_espeak_the_error_says_how_to_install_it(monkeypatch):
    typed._accents.cache_clear()
    monkeypatch.setenv("PATH", "")
    with pytest.raises(AvedgeError, match="apt install espeak-ng"):
        avedge.train(say="go home", voice="builtin")


def test_only_training_takes_a_typed_list(cli, demo_model_file, tmp_path):
    (path := tmp_path / "list.csv").write_text("command,text\nstop,stop\n")
    status, _, error = cli("classify", demo_model_file, path)
    assert status == 1 and "only training takes" in error


@given(st.lists(st.tuples(st.text(max_size=12), st.sampled_from(["en", "ar"])), max_size=4))
def test_any_phrases_that_are_accepted_come_back_from_the_file(tmp_path_factory, texts):
    try:
        phrases = tuple(Phrase.of(*each) for each in texts)
    except ClipError:
        return
    folder = tmp_path_factory.mktemp("phrases")
    rule_file.change_phrases(folder, lambda _: {"a.b": phrases})
    assert rule_file.read_phrases(folder) == {"a.b": phrases}
