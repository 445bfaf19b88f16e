"""Sounds are stored as 16-bit WAV, which TensorFlow's own decoder gives back exactly."""

import importlib.util
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
import tensorflow as tf
import tensorflow_datasets as tfds
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas import DatasetError
from shardsmith import Clip
from tests.harness import (
    build,
    column,
    examples,
    findings,
    finish,
    invalid,
    read,
    refused,
    rejects,
    report,
    shard_bytes,
    start,
    write,
)
from tests.sounds import sound, tone
from transforms.parsing import clips


def stored(dataset, split="train"):
    """Each clip's int16 samples and its rate, by TensorFlow alone."""
    files = (one["audio"].bytes_list.value[0] for one in examples(dataset, split))
    decoded = map(tf.audio.decode_wav, files)
    return [((one.audio.numpy() * 32768).tolist(), int(one.sample_rate)) for one in decoded]


@settings(max_examples=10)
@given(
    st.sampled_from([("WAV", "PCM_16"), ("WAVEX", "PCM_24"), ("WAV", "FLOAT"), ("FLAC", "PCM_16")]),
    st.lists(st.tuples(*[st.integers(-32768, 32767)] * 2), min_size=1, max_size=50),
)
def test_16_bit_samples_are_kept_exactly_in_any_lossless_form(form, frames):
    samples = np.array(frames, np.int16)
    dataset = build(
        write("a.wav", sound(samples / 32768 if "FLOAT" in form else samples, 8000, *form))
    )
    assert stored(dataset) == [(samples.tolist(), 8000)]
    assert np.array_equal(dataset.numpy("train")[0]["audio"], samples / np.float32(32768))
    assert "depth_lost" not in findings(dataset)


def test_class_folders_tables_metadata_and_parquet_give_the_same_clips():
    made = {"a/0.wav": tone(20000), "b/1.flac": tone(900, pitch=0.2)}
    files = {path: sound(one, form=path[4:].upper()) for path, one in made.items()}
    for path, data in files.items():
        write(f"d/{path}", data)
    folders = build("d", no_shuffle=True)
    assert (column(folders, "label"), column(folders, "path")) == ([0, 1], list(made))
    assert (folders.schema["audio"].sample_rate, folders.schema["audio"].channels) == (8000, 1)
    structs = [{"bytes": data, "path": None} for data in files.values()]
    pq.write_table(pa.table({"audio": structs}), "t.parquet")
    write("t.csv", "audio\nd/a/0.wav\nd/b/1.flac\n")
    write("d/metadata.csv", "file_name,words\na/0.wav,one\nb/1.flac,two\n")
    for dataset in folders, *(build(one, no_shuffle=True) for one in ("t.parquet", "t.csv", "d")):
        assert stored(dataset) == [(one.tolist(), 8000) for one in made.values()]
    assert column(dataset, "words") == ["one", "two"]


@pytest.mark.slow
def test_the_real_sets_give_their_sample_counts(data):
    def lengths(*given, **options):
        return [len(one["audio"]) for one in read(build(*given, no_shuffle=True, **options))]

    digits = lengths(data / "digits")
    assert (len(digits), sum(digits), min(digits), max(digits)) == (120, 417_773, 1251, 9178)
    names = {"column_names": "id,text,normalized"}
    for form, total in {"flac": 1_109_736, "mp3": 1_109_754}.items():
        template = f"audio={form}/{{id}}.{form}"
        assert (
            sum(lengths(data / "ljspeech/metadata.csv", path_template=template, **names)) == total
        )
    wanted = [119_009, 235_201, 306_717, 186_560, 237_440, 114_048]
    files = sorted((data / "sounds").glob("*/*.*"))
    assert [lengths(file)[0] for file in files] == wanted
    assert "--sample_rate" in invalid(data / "sounds")
    seconds = [n / soundfile.info(file).samplerate for n, file in zip(wanted, files, strict=True)]
    assert lengths(data / "sounds", sample_rate=8000) == pytest.approx(
        np.multiply(seconds, 8000), abs=1
    )


def test_mixed_rates_ask_and_resampling_keeps_the_pitch():
    for rate in 8000, 16000:
        write(f"d/{rate}.wav", sound(tone(rate, pitch=2 * np.pi * 440 / rate), rate))
    assert "8,000 Hz in 1 clip, such as d/8000.wav" in invalid("d")
    for samples in column(build("d", sample_rate=4000), "audio"):
        assert (len(samples), np.abs(np.fft.rfft(np.ravel(samples))).argmax()) == (4000, 440)


def test_one_channel_is_widened_and_several_are_mixed_down_if_that_is_asked():
    mono, stereo = tone(20000), tone(10, 2) * 2
    write("d/1.wav", sound(mono))
    write("d/2.wav", sound(stereo))
    dataset = build("d", no_shuffle=True)
    assert stored(dataset) == [(mono.repeat(2, 1).tolist(), 8000), (stereo.tolist(), 8000)]
    assert "channels_widened" in findings(dataset)
    write("d/3.wav", sound(tone(10, 6)))
    assert "--channels 1" in invalid("d")
    mixed = stored(build("d", channels=1, no_shuffle=True))
    assert mixed[1][0] == stereo.mean(axis=1, keepdims=True).tolist()


def test_lost_depth_is_a_finding_whose_remedy_keeps_the_file():
    data = sound(np.array([0.5 + 2**-20, -0.25]), subtype="PCM_24")
    dataset = build(write("a.wav", data))
    assert stored(dataset)[0][0] == [[16384], [-8192]]
    assert "--type audio=file" in findings(dataset)["depth_lost"]["message"]
    assert column(build("a.wav", type="audio=file"), "audio") == [data]


@pytest.mark.parametrize("form", ["WAV", "RF64", "FLAC", "OGG", "MP3", "plain MP3"])
def test_a_clip_that_is_cut_off_or_has_a_hole_is_a_reject(form):
    noise = np.random.default_rng(0).integers(-9000, 9000, 60000, np.int16)
    steady = {"bitrate_mode": "CONSTANT", "compression_level": 0.5} if " " in form else {}
    data = sound(noise, 16000, form.split()[-1], **steady)
    if steady:  # with no header that counts its frames
        data = data[data.index(data[:2], 200) :]
    write("d/whole.wav", data)
    half = len(data) // 2
    bad = (
        data[:half],
        data[: len(data) * 9 // 10],
        data[:30],
        data[:half] + data[half + 1001 :],
        b"",
    )
    for number, part in enumerate(bad):
        write(f"d/{number}.wav", part)
    dataset = build("d", max_rejects=0.9)
    assert column(dataset, "path") == ["whole.wav"]
    assert {one["reason"] for one in rejects(dataset)} <= {"bad_audio", "unsupported_audio"}


def test_other_formats_other_units_and_too_many_samples_are_rejects(monkeypatch):
    monkeypatch.setattr(clips, "MAX_SAMPLES", 1000)
    write("d/a.wav", sound(tone()))
    write("d/b.m4a", b"\0\0\0\x20ftypM4A " + bytes(100))
    write("d/c.wav", sound(tone().astype(float), subtype="FLOAT"))
    write("d/d.wav", sound(np.array([np.nan]), subtype="FLOAT"))
    write("d/e.flac", sound(tone(1001), form="FLAC"))
    reasons = [one["reason"] for one in rejects(build("d", max_rejects=0.9))]
    assert reasons == [*["unsupported_audio"] * 3, "record_size"]


def test_the_report_has_durations_and_names_silent_clipped_and_repeated_clips():
    loud = np.clip(tone(4000) * 4.0, -32768, 32767).astype(np.int16)
    normalised = (tone(pitch=0.9) / np.abs(tone(pitch=0.9)).max() * 32767).astype(np.int16)
    write("d/train/a/silent.wav", sound(np.zeros(8000, np.int16)))
    write("d/train/a/loud.wav", sound(loud))
    write("d/train/a/normalised.wav", sound(normalised))
    write("d/train/a/one.wav", sound(tone()))
    write("d/test/b/same.flac", sound(tone(), form="FLAC"))
    dataset = build("d")
    found = {
        code: [Path(e["source"]).stem for e in f["examples"]]
        for code, f in findings(dataset).items()
    }
    assert (found["silent_clips"], found["clipped_clips"]) == (["silent"], ["loud"])
    assert (
        sorted(found["duplicate_across_splits"])
        == sorted(found["conflicting_labels"])
        == ["one", "same"]
    )
    seconds = report(dataset)["features"][0]["splits"]["train"]["measures"]["seconds"]
    assert (seconds["min"], seconds["max"]) == (0.1, 1)


@pytest.fixture
def uneven():
    write("a.wav", sound(tone(3, 2)))
    write("b.wav", sound(tone(5, 2)))
    dataset = build(write("t.csv", "audio,y\na.wav,0\nb.wav,1\n,1\n"), target="y", no_shuffle=True)
    padded = np.zeros((3, 5, 2), np.float32)
    padded[0, :3], padded[1] = tone(3, 2) / 32768, tone(5, 2) / 32768
    return dataset, padded


def test_readers_give_ragged_or_padded_batches(uneven):
    dataset, padded = uneven
    (ragged,) = dataset.tf("train", batch_size=3)
    assert ragged["audio"].row_lengths().numpy().tolist() == [3, 5, 0]
    assert np.array_equal(ragged["audio"].to_tensor(), padded)
    spec = importlib.util.spec_from_file_location("parse", f"{dataset.path}/parse.py")
    spec.loader.exec_module(parse := importlib.util.module_from_spec(spec))
    (own,) = parse.load("train", batch_size=3, varying="pad")
    items = dataset.torch("train")
    (other,) = torch.utils.data.DataLoader(items, 3, collate_fn=items.collate_padded)
    for batch in own, other:
        assert np.array_equal(batch["audio"], padded)
        assert np.array_equal(batch["audio_shape"], [[3, 2], [5, 2], [0, 2]])
        assert np.array_equal(batch["audio_present"], [True, True, False])
    pairs = dataset.torch("train", supervised=True, features=["audio"])
    inputs, targets = pairs.collate_padded(list(pairs))
    assert np.array_equal(inputs["audio"], padded) and targets.tolist() == [0, 1, 1]
    with pytest.raises(DatasetError, match="collate_padded"):
        items.collate(list(items))


@pytest.mark.slow
def test_tfds_gives_the_wav_files(uneven):
    records = tfds.builder_from_directory(uneven[0].path).as_dataset(split="train")
    files = [one["audio"].numpy() for one in records]
    assert files == [Path("a.wav").read_bytes(), Path("b.wav").read_bytes(), b""]


def test_a_function_gets_and_returns_clips_and_its_pieces_share_a_split():
    for n in range(12):
        write(f"d/{n}.wav", sound(tone(8, pitch=0.1 + n / 10)))

    def halves(record):
        clip = record["audio"]
        for half in np.split(clip.samples, 2):
            yield record | {"audio": Clip(half, clip.sample_rate)}

    options = {"splits": "train=0.5,test=0.5", "no_shuffle": True}
    whole, cut = build("d", **options), build("d", transform=halves, **options)
    assert cut.schema["audio"].samples == 4
    pieces = [samples for samples, _ in stored(cut, "test")]
    assert [(a + b, 8000) for a, b in zip(pieces[::2], pieces[1::2], strict=True)] == stored(
        whole, "test"
    )


def test_rebuilds_keep_the_shape_and_the_gate_refuses_another_rate():
    write("d/a.wav", sound(tone(5, 2)))
    write("d/b.wav", sound(tone(6)))
    first = build("d", "out")
    assert finish(start("d", "out")).status == "unchanged"
    write("d/a.wav", sound(tone(6, pitch=0.3)))
    assert build("d", "out").schema == first.schema
    for name in "ab":
        write(f"d/{name}.wav", sound(tone(7), 16000))
    assert "8,000 Hz" in refused("d", "out").message
    assert {one["reason"] for one in rejects(refused("d", schema="out"))} == {"schema_mismatch"}
    assert shard_bytes(build("d", "out", sample_rate=8000, channels=2))


def test_a_column_that_was_text_stays_text():
    write("a.wav", sound(tone()))
    for cell in "words", "a.wav":
        write("t.csv", f"audio,y\n{cell},1\n")
        pq.write_table(pa.table({"audio": [cell]}), "t.parquet")
        for name in "t.csv", "t.parquet":
            assert column(build(name, f"out {name}"), "audio") == [cell]
    assert "need audio" in invalid(write("u.csv", "y\n1\n"), sample_rate=8000)


def test_checksums_find_a_flipped_bit_and_a_lost_frame_and_a_stale_header_is_a_reject():
    noise = np.random.default_rng(0).integers(-9000, 9000, 60000, np.int16)
    ogg, flac, wav = (sound(noise, 16000, form) for form in ("OGG", "FLAC", "WAV"))
    write("d/flipped.ogg", ogg[:-20] + bytes([ogg[-20] ^ 1]) + ogg[-19:])
    start = flac.index(b"\xff\xf8")
    second, third = (flac.index(flac[start : start + 4] + bytes([n])) for n in (1, 2))
    write("d/hole.flac", flac[:second] + flac[third:])
    write("d/stale.wav", wav[:40] + (2048).to_bytes(4, "little") + wav[44:])
    write("d/tagged.wav", wav + b"LIST" + (600).to_bytes(4, "little") + bytes(600))
    assert column(build("d", max_rejects=0.9), "path") == ["tagged.wav"]


def test_files_that_state_no_length_are_read_whole():
    rising = np.random.default_rng(0).normal(size=90000) * np.linspace(0.2, 0, 90000) ** 4 * 99
    flac = sound(tone(70000), form="FLAC")
    write("d/a.flac", flac[:21] + bytes([flac[21] & 0xF0]) + bytes(20) + flac[42:])
    mp3 = sound(rising, 8000, "MP3", bitrate_mode="VARIABLE")
    write("d/b.mp3", mp3[mp3.index(mp3[:2], 200) :])
    first, second = (samples for samples, _ in stored(build("d", no_shuffle=True)))
    assert first == tone(70000).tolist() and 90000 <= len(second) < 93000


def test_deduplicate_drops_a_clips_copy_in_another_format_and_overloud_floats_are_clipped():
    write("d/a.wav", sound(tone(20000)))
    write("d/b.flac", sound(tone(20000), form="FLAC"))
    write("d/c.wav", sound(tone(pitch=0.9) / 8000, subtype="FLOAT"))
    write("d/testing_list.txt", "a.wav")
    dataset = build("d", deduplicate=True, no_shuffle=True)
    assert column(dataset, "path") == ["a.wav", "c.wav"]
    assert {"clipped_clips", "split_lists_skipped"} <= findings(dataset).keys()


def test_librispeechs_folders_name_splits():
    for split in "train-clean-100", "test-clean", "test-other":
        write(f"d/{split}/19/1.flac", sound(tone(), form="FLAC"))
    assert list(build("d", layout="splits").splits) == ["train", "test_clean", "test_other"]
