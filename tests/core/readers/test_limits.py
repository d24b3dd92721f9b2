"""Small files that would unpack beyond a limit are refused, under a cap on memory, and no pickle is run."""

import io
import json
import struct
import subprocess
import sys
import zipfile
import zlib

import h5py
import numpy as np
import pytest
import scipy.io
from PIL import Image

import pairsmith as ps
from pairsmith.core._utils import limits
from pairsmith.core.vision import video

# The limit on a MATLAB variable is lowered, as a file that passes the real one takes long to write.
READER = """
import json, resource, sys
import pairsmith as ps
from pairsmith.core._utils import limits
limits.MATLAB_VARIABLE_BYTES = 2**24
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
for name, options in json.loads(sys.argv[1]).items():
    try:
        ps.Data.from_arrays([name], **options) if name.endswith(".png") else ps.read_data(name, **options)
        print("read")
    except ps.InputError as error:
        print(error)
"""


def npy_header(kind, shape):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": kind, "fortran_order": False, "shape": shape})
    return header.getvalue()


def write_numpy_files(folder):
    members = {
        "images.npz": (npy_header("|u1", (2**25, 8, 8, 3)), zipfile.ZIP_DEFLATED),
        "header.npz": (b"\x93NUMPY\x02\x00" + struct.pack("<I", 2**32 - 1) + bytes(2**20), zipfile.ZIP_DEFLATED),
        "bzip.npz": (npy_header("<f4", (4, 4)) + bytes(2**20), zipfile.ZIP_BZIP2),
    }
    for name, (content, method) in members.items():
        with zipfile.ZipFile(folder / name, "w", method) as archive:
            archive.writestr("x.npy", content)
    (folder / "short.npy").write_bytes(npy_header("<f4", (2**20, 2**11)))


def write_hdf5_files(folder):
    (folder / "other").write_bytes(bytes(16))
    for name, options in {
        "texts.h5": {"shape": (10**5,), "dtype": h5py.string_dtype(), "fillvalue": "a" * 50_000},
        "chunk.h5": {"shape": (9, 2), "dtype": "f4", "maxshape": (None, 2), "chunks": (2**28, 2)},
        "many.h5": {"shape": (2**30, 8, 8, 3), "dtype": "u1", "chunks": (1, 8, 8, 3)},
        "clip.h5": {"shape": (2, 2**24, 8, 8, 3), "dtype": "u1", "chunks": (1, 1, 8, 8, 3)},
        "outside.h5": {"shape": (4, 4), "dtype": "u1", "external": [(str(folder / "other"), 0, 16)]},
    }.items():
        with h5py.File(folder / name, "w") as file:
            file.create_dataset("x", **options)


def write_matlab_files(folder):
    large = np.zeros((2**12, 2**10))
    cell = np.empty((1, 1), object)
    cell[0, 0] = large
    texts = np.array(["a" * 2**20, *"b" * 2**11], object)
    for name, x in {"struct.mat": {"inner": large}, "cell.mat": cell, "texts.mat": texts}.items():
        scipy.io.savemat(folder / name, {"first": 1, "x": x}, do_compression=True)


def write_image_files(folder):
    file = io.BytesIO()
    Image.new("L", (8, 8)).save(file, "PNG")
    header = b"IHDR" + struct.pack(">II", 9000, 9000) + file.getvalue()[24:29]
    (folder / "wide.png").write_bytes(
        file.getvalue()[:12] + header + struct.pack(">I", zlib.crc32(header)) + file.getvalue()[33:]
    )
    with (folder / "long.png").open("wb") as sparse:
        sparse.truncate(2**32)
    Image.new("RGB", (16, 16)).save(folder / "icon.png", "ICO")


@pytest.mark.slow
def test_files_beyond_a_limit_are_refused_for_that_reason(tmp_path):
    for write in (write_numpy_files, write_hdf5_files, write_matlab_files, write_image_files):
        write(tmp_path)
    reasons = {
        "images.npz": "truncated",
        "header.npz": "array header",
        "bzip.npz": "compressed in a way",
        "short.npy": "truncated",
        "texts.h5": "characters, where the limit",
        "chunk.h5": "A chunk of",
        "many.h5": "images, where the limit",
        "clip.h5": "A sample of",
        "outside.h5": "other files",
        "struct.mat": "bytes, where the limit",
        "cell.mat": "bytes, where the limit",
        "texts.mat": "characters, where the limit",
        "wide.png": "pixels, where the limit",
        "long.png": "bytes, where the limit",
        "icon.png": "not an image",
    }
    options = {name: {"backbone": "none"} if name.endswith(".png") else {} for name in reasons}
    done = subprocess.run(
        [sys.executable, "-c", READER, json.dumps(options)], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    for reason, said in zip(reasons.values(), done.stdout.splitlines(), strict=True):
        assert reason in said


def test_a_videos_frames_are_limited_whatever_its_header_says(monkeypatch):
    av, file = pytest.importorskip("av"), io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=5, width=256, height=256)
        container.mux([*stream.encode(av.VideoFrame(256, 256, "yuv420p")), *stream.encode()])
    honest = file.getvalue()
    forged = honest.replace(struct.pack(">HH", 256, 256), struct.pack(">HH", 16, 16))

    def first_frame(content):
        frames = video.clip_pictures(lambda numbers: [video.Video(content, "it")], np.zeros((1, 1), int))
        return next(frames(np.arange(1))).pixels()

    assert forged != honest and first_frame(forged).shape == (256, 256, 3)
    monkeypatch.setattr(limits, "PIXELS", 10_000)
    for content in (honest, forged):
        with pytest.raises(ps.InputError, match=r"too large|damaged"):
            first_frame(content)


def test_a_pickle_in_a_numpy_file_is_not_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    np.savez(tmp_path / "t.npz", x=np.array([Touch()]))
    np.save(tmp_path / "t.npy", np.array([Touch()]))
    for name in ("t.npz", "t.npy"):
        with pytest.raises(ps.InputError, match="plain numeric or text array"):
            ps.read_data(tmp_path / name)
    assert not (tmp_path / "ran").exists()
