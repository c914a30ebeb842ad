"""Decoding. The files are written by the ffmpeg program, not by the library that reads them."""

import csv
import os
import struct
import subprocess
import sys
import tracemalloc
import wave
from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np
import pytest

from avedge import limits
from avedge.errors import ClipError, MissingExtraError
from avedge.media.clips import Clip, find_clips
from avedge.media.decode import Picture, Sound, clip_pictures, clip_sound, duration_s, replay, streams_in
from avedge.media.sound import SAMPLE_RATE

pytestmark = pytest.mark.rig("ffmpeg")

X264 = "-c:v libx264 -preset ultrafast"


def sweep(length_s):
    """A rising tone, so that a slip in time or rate shows."""
    return f"-f lavfi -i aevalsrc=0.5*sin(2*PI*(200+100*t)*t):d={length_s}:s=48000"


def assert_is_sweep(samples, start_s, length_s):
    t = start_s + np.arange(round(length_s * SAMPLE_RATE)) / SAMPLE_RATE
    assert len(samples) >= len(t)
    assert np.corrcoef(samples[: len(t)], np.sin(2 * np.pi * (200 + 100 * t) * t))[0, 1] > 0.95


def fade(length_s, rate=10):
    """Frames whose brightness tells their time: 20 levels a second, from 20."""
    return f"-f lavfi -i nullsrc=s=64x48:r={rate}:d={length_s},format=gray,geq=20+20*T,format=yuv420p"


def shown_s(picture):
    return (picture.image.mean() - 20) / 20


@pytest.fixture
def make(tmp_path):
    def make(name, arguments, *, piped=False):
        command = ["ffmpeg", "-v", "error", "-y", *arguments.split(), "-" if piped else name]
        output = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, check=True).stdout
        if piped:
            (tmp_path / name).write_bytes(output)
        return tmp_path / name

    return make


@pytest.fixture
def card(tmp_path):
    """A picture with black and white in it that no turn or flip maps to itself."""
    image = np.zeros((180, 320), np.uint8)
    image[:90, :100], image[120:, :200] = 255, 128
    cv2.imwrite(str(tmp_path / "card.png"), image)
    return image


def whole(path, **span):
    return Clip(path.name, path, path, **span)


def read(path):
    return clip_sound(whole(path)), list(clip_pictures(whole(path)))


def assert_alike(image, expected):
    assert image.shape == expected.shape
    assert np.abs(image.astype(int) - expected).mean() < 3


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.wav", "-ar 8000 -c:a pcm_u8"),
        ("a.wav", "-ar 16000"),
        ("a.wav", "-ar 22050 -ac 2 -c:a pcm_s24le"),
        ("a.wav", "-af pan=stereo|c0=c0|c1=-1*c0 -c:a pcm_f32le"),
        ("a.wav", "-ar 44100 -af pan=stereo|c1=c0,volume=0.01"),
        ("a.mp3", "-ar 44100 -ac 2"),
        ("a.mp3", "-ar 8000"),
        ("a.m4a", "-ar 32000"),
        ("a.m4a", "-ac 8"),
        ("a.opus", "-ac 2"),
        ("a.ogg", "-ar 11025"),
        ("a.flac", ""),
        ("a.aiff", ""),
    ],
)
def test_sound_is_the_same_in_any_format(make, name, options):
    path = make(name, f"{sweep(1)} {options}")
    sound, pictures = read(path)
    assert_is_sweep(sound, 0, 0.99)
    assert len(sound) < 1.05 * SAMPLE_RATE
    assert (pictures, streams_in(path)) == ([], {"audio"})


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", f"-pix_fmt yuv420p {X264}"),
        ("a.mp4", f"-pix_fmt yuv420p -s 3840x2160 {X264}"),
        ("a.mp4", f"-pix_fmt yuv420p -colorspace bt2020c -color_trc arib-std-b67 {X264}"),
        ("a.mp4", f"-pix_fmt yuv420p -vf scale=480:360,setdar=16/9 {X264}"),
        ("a.mov", "-pix_fmt yuv420p10le -c:v libx265 -x265-params log-level=none"),
        ("a.webm", "-pix_fmt yuv420p -c:v libvpx"),
        ("a.webm", "-pix_fmt yuv420p -vf scale=out_range=pc -color_range pc -c:v libvpx-vp9"),
        ("a.avi", "-pix_fmt yuvj422p -c:v mjpeg"),
        ("a.mkv", "-pix_fmt rgb24 -c:v png"),
        ("a.h264", f"-pix_fmt yuv420p {X264}"),
        ("a.ts", f"-pix_fmt yuv420p {X264}"),
    ],
)
def test_pictures_are_the_same_in_any_format(make, card, name, options):
    sound, pictures = read(make(name, f"-loop 1 -r 10 -i card.png -frames:v 3 {options}"))
    assert sound is None
    assert [picture.time_s for picture in pictures] == pytest.approx([0, 0.1, 0.2])
    assert_alike(pictures[-1].image, card)


@pytest.mark.parametrize("x", [1, -1])
@pytest.mark.parametrize("y", [1, -1])
@pytest.mark.parametrize("turned", [False, True])
def test_pictures_are_turned_and_flipped_as_a_player_shows_them(make, card, x, y, turned):
    path = make("a.mp4", f"-i card.png -pix_fmt yuv420p {X264}")
    data = bytearray(path.read_bytes())
    matrix = (0, x, 0, y, 0) if turned else (x, 0, 0, 0, y)
    struct.pack_into(">5i", data, data.rindex(b"tkhd") + 44, *(value << 16 for value in matrix))
    path.write_bytes(data)
    played = cv2.imread(str(make("played.png", "-i a.mp4")), cv2.IMREAD_GRAYSCALE)
    assert played.shape == (card.T if turned else card).shape
    assert_alike(next(clip_pictures(whole(path))).image, played)


def test_pictures_are_averaged_down_and_never_enlarged(make):
    path = make("a.mkv", "-f lavfi -i nullsrc=s=400x200:d=0.04,format=gray,geq=250*not(mod(X\\,5)) -c:v ffv1")
    assert next(clip_pictures(whole(path), 1000)).image.shape == (200, 400)
    assert_alike(next(clip_pictures(whole(path), 80)).image, np.full((40, 80), 50))


@pytest.mark.parametrize("rate", [10, 29.97, 120])
def test_frames_keep_their_times_across_a_gap(make, rate):
    path = make("a.mp4", f"{fade(2, rate)} -vf select=not(between(t\\,0.5\\,1.4)) -vsync vfr")
    pictures = read(path)[1]
    times_s = [picture.time_s for picture in pictures]
    assert times_s == pytest.approx([shown_s(picture) for picture in pictures], abs=0.12)
    assert (np.diff(times_s).min(), np.diff(times_s).max()) == pytest.approx((1 / rate, 1), rel=0.11)


def test_both_streams_share_a_clock_that_starts_at_zero(make):
    path = make("a.mkv", f"{fade(2)} -itsoffset 0.5 {sweep(1)} -c:a pcm_s16le -output_ts_offset 100")
    sound, pictures = read(path)
    assert pictures[0].time_s == 0
    assert np.abs(sound[:7900]).max() < 1e-4
    assert_is_sweep(sound[8000:], 0, 1)


def test_a_gap_in_the_sound_is_kept(make):
    path = make("a.mkv", f"{sweep(3)} -af asetnsamples=4800,aselect=not(between(t\\,0.95\\,1.95)) -c:a pcm_s16le")
    sound = clip_sound(whole(path))
    assert np.abs(sound[16_200:31_800]).max() < 1e-4
    assert_is_sweep(sound[32_000:], 2, 1)
    assert not [piece for piece in replay(path, None) if 0.95 < piece.time_s < 1.95]


def test_the_sample_rate_may_change_midway(make, tmp_path):
    parts = [make(f"{rate}.aac", f"{sweep(1)} -ar {rate}").read_bytes() for rate in (48000, 22050)]
    (tmp_path / "a.aac").write_bytes(b"".join(parts))
    assert len(clip_sound(whole(tmp_path / "a.aac"))) == pytest.approx(2.1 * SAMPLE_RATE, rel=0.05)


@pytest.mark.parametrize("name", ["a.wav", "a.mp3", "a.m4a", "a.opus", "a.flac"])
@pytest.mark.parametrize("start_s", [0.3, 7.77])
def test_a_span_of_sound_is_cut_to_the_sample(make, name, start_s):
    sound = clip_sound(whole(make(name, sweep(9)), start_s=start_s, end_s=start_s + 0.5))
    assert len(sound) == SAMPLE_RATE // 2
    assert_is_sweep(sound, start_s, 0.5)


@pytest.mark.parametrize("name", ["a.mp4", "a.webm", "a.avi", "a.ts"])
def test_a_span_of_pictures_counts_from_its_start(make, name):
    pictures = list(clip_pictures(whole(make(name, f"{fade(10)} -g 25 -q:v 2"), start_s=7.3, end_s=8.3)))
    assert [picture.time_s for picture in pictures] == pytest.approx(np.arange(10) / 10)
    assert shown_s(pictures[0]) == pytest.approx(7.3, abs=0.09)


def test_a_span_past_the_end_is_refused(make):
    streamed = make("a.webm", f"{sweep(1)} {fade(1)} -f webm", piped=True)
    for path in (make("a.wav", sweep(1)), make("a.mp3", sweep(1)), streamed):
        with pytest.raises(ClipError, match=f"{path.name}.*start_s"):
            clip_sound(whole(path, start_s=5))
    with pytest.raises(ClipError, match="start_s"):
        next(clip_pictures(whole(streamed, start_s=5)))


def test_a_length_guessed_from_a_silent_opening_is_not_held_against_a_clip(make):
    path = make("a.mp3", "-f lavfi -i anoisesrc=d=22:seed=1 -af adelay=3000 -ac 2 -q:a 0 -write_xing 0")
    assert duration_s(path) > limits.MAX_CLIP_S + 1
    assert len(clip_sound(whole(path))) == pytest.approx(25 * SAMPLE_RATE, rel=0.01)


@pytest.mark.parametrize("name", ["a.mp3", "a.m4a"])
def test_cover_art_is_not_video(make, card, name):
    path = make(name, f"{sweep(1)} -i card.png -map 0 -map 1 -c:v png -disposition:v attached_pic")
    assert (streams_in(path), read(path)[1]) == ({"audio"}, [])


def test_a_stream_that_was_asked_for_must_be_there(make):
    sound, film = make("a.wav", sweep(1)), make("v.mp4", fade(1))
    with pytest.raises(ClipError, match=r"v\.mp4: has no audio"):
        clip_sound(Clip("take", film, None))
    with pytest.raises(ClipError, match=r"a\.wav: has no video"):
        next(clip_pictures(Clip("take", None, sound)))
    with pytest.raises(ClipError, match=r"v\.mp4: has no audio"):
        next(replay(film, None))
    assert {type(piece) for piece in replay(film, film)} == {Picture}


def test_replay_merges_the_streams_in_time_order(make):
    pieces = list(replay(make("a.opus", sweep(2)), make("v.mp4", fade(3))))
    sounds = [piece for piece in pieces if isinstance(piece, Sound)]
    assert np.all(np.diff([piece.time_s for piece in pieces]) >= 0)
    assert len(pieces) - len(sounds) == 30
    ends_s = np.cumsum([len(sound.samples) / sound.sample_rate for sound in sounds])
    assert [*(sound.time_s for sound in sounds), 2] == pytest.approx([0, *ends_s])
    assert np.diff(ends_s).max() < 0.13


def test_replay_has_no_length_limit_and_holds_little(make):
    path = make("a.wav", "-f lavfi -i sine=d=200:r=16000")
    duration_s(path)  # loads the decoder before memory is counted
    tracemalloc.start()
    count = sum(len(sound.samples) for sound in replay(path, None))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 200 * 16000
    assert peak_bytes < 1e6


@pytest.mark.parametrize("piped", [False, True])
def test_a_long_clip_is_refused_with_or_without_a_stated_length(make, piped):
    length_s = limits.MAX_CLIP_S + 1
    path = make("a.mkv", f"-f lavfi -i sine=d={length_s}:r=8000 {fade(length_s, 2)} -c:a flac -f matroska", piped=piped)
    for decode in (clip_sound, lambda clip: list(clip_pictures(clip))):
        with pytest.raises(ClipError, match=r"a\.mkv: is longer than"):
            decode(whole(path))
        assert len(decode(whole(path, start_s=2)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-ar 1000", "1000 Hz"),
        (f"-f lavfi -i aevalsrc={'0|' * 39}0:d=0.1 -map 1", "40 channels"),
        ("-c:a pcm_s64le", "64-bit"),
    ],
)
def test_sound_past_the_limits_is_refused(make, options, cause):
    with pytest.raises(ClipError, match=f"a.wav: .*{cause}"):
        read(make("a.wav", f"{sweep(0.1)} {options}"))


def test_too_many_frames_are_refused(make):
    with pytest.raises(ClipError, match=f"{limits.MAX_CLIP_FRAMES} frames"):
        read(make("a.mp4", f"-f lavfi -i color=s=16x16:r=1000:d={limits.MAX_CLIP_FRAMES / 1000 + 0.1} {X264}"))


def test_huge_frames_are_refused(make):
    with pytest.raises(ClipError, match=r"a\.mp4: its 8200x16 frames"):
        read(make("a.mp4", f"-f lavfi -i color=s=8200x16:d=0.1 {X264}"))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((f"a.{suffix}", "") for suffix in ("wav", "aiff", "mp3", "m4a", "opus", "ogg", "flac", "webm", "avi", "flv")),
        ("a.wav", "-rf64 always"),
        ("a.mp4", "-movflags faststart"),
        ("a.mp4", "-movflags empty_moov"),
    ],
)
def test_a_cut_off_file_is_refused(make, name, options):
    path = make(name, f"{sweep(3)} {options}")
    assert len(read(path)[0]) > 2.9 * SAMPLE_RATE
    os.truncate(path, path.stat().st_size * 7 // 10)
    with pytest.raises(ClipError, match=f"{name}: is cut off"):
        read(path)


def test_a_subtitle_that_outlasts_the_sound_hides_no_cut_and_is_none(make, tmp_path):
    (tmp_path / "s.srt").write_text("1\n00:00:00,100 --> 00:00:09,000\nhello\n")
    path = make("a.mkv", f"{sweep(3)} -i {tmp_path / 's.srt'} -c:a flac")
    assert len(read(path)[0]) > 2.9 * SAMPLE_RATE
    os.truncate(path, path.stat().st_size * 6 // 10)
    with pytest.raises(ClipError, match="is cut off"):
        read(path)


def test_theoras_repeated_frames_are_passed_over(make):
    assert len(read(make("a.ogv", "-f lavfi -i testsrc=d=1:r=10:s=64x48 -r 30 -q:v 7"))[1]) >= 10


@pytest.mark.parametrize("kind", ["wav", "webm", "mp3", "flac", "ogg", "avi"])
def test_a_streamed_file_with_no_true_length_is_read(make, kind):
    sound, _ = read(make(f"a.{kind}", f"{sweep(1)} -f {kind}", piped=True))
    assert len(sound) == pytest.approx(SAMPLE_RATE, rel=0.06)


@pytest.mark.parametrize("stated_bytes", [0, 0x7FFFF000, 0x80000000])
def test_a_wav_from_an_interrupted_recorder_is_read(make, stated_bytes):
    path = make("a.wav", sweep(1))
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, 4, stated_bytes + 36)
    struct.pack_into("<I", data, data.index(b"data") + 4, stated_bytes)
    path.write_bytes(data)
    assert_is_sweep(read(path)[0], 0, 1)


@pytest.mark.parametrize("name", ["a.mp4", "a.mp3", "a.opus", "a.wav"])
def test_data_appended_by_a_phone_or_tagger_does_no_harm(make, name):
    path = make(name, sweep(1))
    path.write_bytes(path.read_bytes() + b"TAGprivate data" * 20)
    assert_is_sweep(read(path)[0], 0, 0.99)


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "is empty"), (b"my notes\n" * 99, "not audio or video"), (None, "no such file")]
)
@pytest.mark.parametrize("name", ["a.wav", "a.mp3", "a.mp4"])
def test_what_is_not_media_is_named(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(ClipError, match=f"{name}: .*{cause}"):
        read(tmp_path / name)


def test_a_wav_with_no_samples_is_an_empty_sound(tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
    assert len(read(tmp_path / "a.wav")[0]) == 0


@pytest.mark.parametrize("name", ["a.wav", "a.mp4", "a.webm", "a.mp3", "a.opus"])
def test_a_corrupted_file_decodes_or_is_named(make, name):
    path = make(name, f"{sweep(0.5)} {fade(0.5)}")
    intact, rng, refused = np.fromfile(path, np.uint8), np.random.default_rng(0), 0
    for _ in range(40):
        data = intact.copy()
        data[rng.integers(rng.choice([80, 600, len(data)]), size=6)] = rng.integers(256, size=6)
        data.tofile(path)
        try:
            read(path)
        except ClipError as error:
            assert name in str(error)
            refused += 1
    assert refused


@pytest.mark.parametrize("name", ["concat:b.wav", "file:b.wav", "%d é?.wav"])
def test_a_name_that_looks_like_an_address_is_only_a_name(make, tmp_path, monkeypatch, name):
    make("a.wav", sweep(1)).rename(tmp_path / name)
    make("b.wav", sweep(2))
    monkeypatch.chdir(tmp_path)
    assert duration_s(Path(name)) == 1


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.mp4", "ffconcat version 1.0\nfile b.ts\n"),
        ("a.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nb.ts\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_playlist_does_not_open_other_files(make, tmp_path, name, text):
    make("b.ts", sweep(1))
    (tmp_path / name).write_text(text)
    with pytest.raises(ClipError, match="not audio or video"):
        read(tmp_path / name)


def test_a_named_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "a.wav")
    with pytest.raises(ClipError, match="not an ordinary file"):
        read(tmp_path / "a.wav")


def test_a_plain_install_is_told_what_to_add(monkeypatch):
    code = "import sys, avedge.media.decode; sys.exit('av' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(MissingExtraError, match=r'pip install "\.\[files\]"'):
        duration_s(Path("a.wav"))


def test_real_files_decode_as_ffmpeg_plays_them(shared_data, make, tmp_path):
    clips, problems = find_clips(shared_data / "formats", labelled=False)
    assert (len(clips), problems) == (len(list((shared_data / "formats").iterdir())), [])
    for number, clip in enumerate(clips):
        (tmp_path / str(number)).symlink_to(clip.audio)
        sound, pictures = read(clip.audio)
        if pictures:
            played = cv2.imread(str(make("played.png", f"-i {number} -frames:v 1 -vf format=gray")), 0)
            image = pictures[0].image
            assert_alike(image, cv2.resize(played, image.shape[::-1], interpolation=cv2.INTER_AREA))
        else:
            played = make("played", f"-i {number} -ac 1 -ar 16000 -f u8", piped=True)
            assert len(sound) == pytest.approx(played.stat().st_size, rel=0.01, abs=20), clip.name


def test_the_demo_set_is_whole():
    demo = Path(str(files("avedge") / "demo_clips"))
    clips, problems = find_clips(demo / "clips", labelled=True)
    assert (len(clips), problems) == (36, [])
    assert all(streams_in(clip.audio) == {"audio", "video"} for clip in clips)
    truth = list(csv.DictReader((demo / "recording.csv").read_text().splitlines()))
    assert {row["command"] for row in truth} == {clip.command for clip in clips}
    for row in truth:
        start_s, end_s = float(row["start_s"]), float(row["end_s"])
        assert clip_sound(whole(demo / "recording.mp4", start_s=start_s, end_s=end_s)).max() > 0.1
        assert clip_sound(whole(demo / "recording.mp4", start_s=end_s + 0.1, end_s=end_s + 2)).max() < 0.02


@pytest.mark.parametrize("suffix", ["mkv", "mp4"])
def test_of_several_tracks_the_default_one_is_read(make, suffix):
    others = "-f lavfi -i anoisesrc=d=1 -f lavfi -i color=white:s=64x48:d=1"
    marks = "-disposition:0 0 -disposition:1 0 -disposition:2 default -disposition:3 default"
    path = make(f"a.{suffix}", f"{others} {sweep(1)} {fade(1)} -map 0 -map 1 -map 2 -map 3 {X264} -c:a alac {marks}")
    assert_is_sweep(clip_sound(Clip("", path, path)), 0, 0.9)
    assert shown_s(next(clip_pictures(Clip("", path, path)))) == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize("suffix", ["wav", "mka"])
def test_a_tag_that_is_not_utf_8_does_no_harm(make, suffix):
    path = make(f"a.{suffix}", f"{sweep(1)} -c:a pcm_s16le -metadata title=caf\udce9")
    assert_is_sweep(clip_sound(Clip("", path, None)), 0, 0.9)
