"""Files and tensors to and from NumPy, pandas, onnx and safetensors, by way of `opx convert`."""

import ctypes
import gzip
import io
import itertools
import os
import re
import struct
import subprocess
import weakref
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import pandas as pd
import safetensors
import safetensors.numpy
from harness import build_fact
from onnx import helper, numpy_helper
from tool_test import ToolTest, opx

NUMBERS = ["?", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8", "c8", "c16"]
WORDS = np.array([["ab", "", "中"], ["é😀", "a b", "z"]])


def sample(dtype):
    """A matrix with the dtype's extremes."""
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        return np.array([[np.iinfo(dtype).min, np.iinfo(dtype).max, 0], [1, 2, 3]], dtype)
    values = np.array([[np.nan, -np.inf, 0], [1.5, -0.1, 6e-8]])
    return (values + 2j if dtype.kind == "c" else values).astype(dtype)


class Peers(ToolTest):
    def convert(self, source: str, target: str, *options: str) -> Path:
        opx("convert", self.scratch / source, self.scratch / target, *options)
        return self.scratch / target

    def assert_same(self, found, wanted):
        np.testing.assert_array_equal(found, wanted, strict=True)

    def test_numpy_both_ways(self):
        arrays = {code: sample(code) for code in NUMBERS} | {
            "text": WORDS,
            "scalar": np.float32(2),
            "empty": np.zeros((0, 3)),
        }
        given = {name: np.asarray(x, x.dtype.newbyteorder(">"), order="F") for name, x in arrays.items()}
        for save, codec in ((np.savez, []), (np.savez_compressed, ["--codec", "GZIP"])):
            save(self.scratch / "in.npz", **given)
            with np.load(self.convert("in.npz", "out.npz", *codec)) as found:
                self.assertEqual(found.files, list(arrays))
                for name, x in arrays.items():
                    self.assert_same(found[name], x)
        np.save(self.scratch / "bytes.npy", np.char.encode(WORDS))
        self.assert_same(
            np.load(io.BytesIO(gzip.decompress(self.convert("bytes.npy", "out.npy.gz").read_bytes()))), WORDS
        )

    def test_onnx_both_ways_in_raw_and_typed_fields(self):
        bf16 = helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)
        for x in (*map(sample, [*NUMBERS, bf16]), WORDS.astype(object)):
            raw = numpy_helper.from_array(x, "w")
            for tensor in (raw, helper.make_tensor("w", raw.data_type, x.shape, x.ravel().tolist())):
                onnx.save_tensor(tensor, self.scratch / "in.pb")
                self.assertEqual(
                    self.convert("in.pb", "out.pb").read_bytes(), raw.SerializeToString(), x.dtype
                )
                if x.dtype not in (bf16, object):
                    self.assert_same(np.load(self.convert("in.pb", "out.npy")), x)

    def test_safetensors_both_ways(self):
        arrays = {code: sample(code) for code in NUMBERS if code != "c16"} | {
            'odd "name"\n é': np.float32([1, np.nan]),
            "scalar": np.array(2.5),
            "empty": np.zeros((0, 3)),
        }
        theirs = self.scratch / "in.safetensors"
        safetensors.numpy.save_file(arrays, theirs, metadata={"author": "me"})
        with np.load(self.convert("in.safetensors", "out.npz")) as unpacked:
            ours = self.convert("out.npz", "out.safetensors")
            for found in (unpacked, safetensors.numpy.load_file(ours)):
                self.assertCountEqual(found, arrays)
                for name, x in arrays.items():
                    self.assert_same(found[name], x)
        with safetensors.safe_open(ours, "numpy") as opened:
            self.assertEqual(opened.metadata(), {"format": "pt"})
        lines = opx("check", theirs, status=1).stdout.splitlines()
        self.assertEqual(len(lines), len(arrays))
        self.assertIn(f'{theirs}, odd "name"? é: f32[2], 1 NaN, 0 +Inf, 0 -Inf, the first at [1]', lines)
        self.assert_refused("replace the input.*__metadata__", "convert", theirs, theirs)
        safetensors.numpy.save_file({"\x1b[2J": np.zeros(1)}, theirs)
        self.assertCountEqual(safetensors.numpy.load_file(self.convert(theirs.name, ours.name)), ["\x1b[2J"])
        self.assert_refused(r'"\\x1b\[2J" is no name', "convert", theirs, self.scratch / "out.npz")

    def test_safetensors_in_bf16(self):
        x = sample(helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16))
        safetensors.numpy.save_file({"w": x}, self.scratch / "in.safetensors")
        ours = self.convert("in.safetensors", "out.safetensors").read_bytes()
        self.assertEqual(
            safetensors.deserialize(ours), [("w", {"dtype": "BF16", "shape": [2, 3], "data": x.tobytes()})]
        )
        done = opx("convert", self.scratch / "in.safetensors", self.scratch / "out.npy")
        self.assertIn("written as f32", done.stderr)
        self.assert_same(np.load(self.scratch / "out.npy"), x.astype("f4"))

    def test_a_table_however_pandas_saves_it(self):
        table = pd.DataFrame({"mass, g": [1.5, np.nan, 4000.25], "n": [7, -8, 9]})
        styles = [
            {},
            {"sep": "\t", "na_rep": "NA"},
            {"sep": ";", "decimal": ",", "encoding": "utf-8-sig", "lineterminator": "\r\n"},
            {"quoting": 1},
        ]
        for style, index, name in itertools.product(
            styles, (True, False), ("in.csv", "in.csv.gz", "in.csv.zip")
        ):
            table.to_csv(self.scratch / name, index=index, **style)
            self.assert_same(np.load(self.convert(name, "out.npy")), table.to_numpy())
            table.assign(note=["a;b", 'say "c"', "two\nlines"]).to_csv(
                self.scratch / name, index=index, **style
            )
            self.assert_same(
                np.load(self.convert(name, "out.npy", "--columns", "n")), table[["n"]].to_numpy(float)
            )
        np.save(self.scratch / "in.npy", sample("f8"))
        self.assert_same(np.loadtxt(self.convert("in.npy", "out.csv"), delimiter=","), sample("f8"))

    def test_a_dl4j_model_and_nd4js_gzip(self):
        np.save(self.scratch / "in.npy", np.float32([1.5, -2]))
        plain = self.convert("in.npy", "plain.bin").read_bytes()
        shape, record = plain[:80], plain[80:]
        ours = self.convert("in.npy", "packed.bin", "--codec", "gzip").read_bytes()
        self.assertEqual(gzip.decompress(ours[ours.index(b"\x1f\x8b") :]), record)
        payload = gzip.compress(record)
        head = record[:18] + struct.pack(">q", len(payload)) + b"\0\x0aCOMPRESSED\0\4GZIP"
        with zipfile.ZipFile(self.scratch / "model.bin", "w", zipfile.ZIP_DEFLATED) as model:
            model.writestr("configuration.json", "{}")
            model.writestr("coefficients.bin", plain)
            model.writestr(
                "updaterState.bin", shape + head + struct.pack(">qqqi", len(payload), 8, 2, 1) + payload
            )
        with np.load(self.convert("model.bin", "out.npz")) as found:
            self.assertEqual(
                {name: list(x) for name, x in found.items()},
                {"coefficients": [1.5, -2], "updaterState": [1.5, -2]},
            )

    def test_convert_warns_of_a_loss_and_check_names_each_array(self):
        np.savez(self.scratch / "in.npz", a=[0.1, 1], b=[np.nan], c=WORDS)
        done = opx(
            "convert", self.scratch / "in.npz", self.scratch / "a.bin", "--name", "a", "--dtype", "f16"
        )
        self.assertIn("changes 1 of the 2", done.stderr)
        self.assertRegex(
            opx("check", self.scratch / "in.npz", status=1).stdout,
            r"a: f64\[2\], no NaN.*\n.*b: f64\[1\], 1 NaN.*\n.*c: utf8",
        )
        self.assert_refused("3 arrays", "convert", self.scratch / "in.npz", self.scratch / "all.npy")
        self.assert_refused("end the output", "convert", self.scratch / "a.bin", self.scratch / "a.dat")
        (self.scratch / "in.csv").write_text("m\n1,5\n")
        self.assertEqual(np.load(self.convert("in.csv", "m.npy", "--delimiter", ";")).tolist(), [[1.5]])
        np.savez(self.scratch / "objects.npz", a=np.array([{}]))
        self.assert_refused("pickled", "check", self.scratch / "objects.npz")

    def test_numpy_saves_twice_into_one_open_file(self):
        first, second = np.arange(3.0), np.float32([1, np.nan])
        for name, save in (("twice.npy", np.save), ("twice.npz", np.savez)):
            with (self.scratch / name).open("wb") as file:
                save(file, first)
                save(file, second)
        self.assertRegex(opx("check", self.scratch / "twice.npy", status=1).stdout, r"arr_1: f32\[2\], 1 NaN")
        with np.load(self.convert("twice.npy", "out.npz")) as found:
            self.assert_same(found["arr_0"], first)
            self.assert_same(found["arr_1"], second)
        self.assert_refused("2 arrays", "convert", self.scratch / "twice.npy", self.scratch / "out.npy")
        self.assert_refused("several zip archives", "check", self.scratch / "twice.npz")

    def test_every_member_of_an_archive_is_read_or_named(self):
        array, archive = io.BytesIO(), io.BytesIO()
        np.save(array, [np.nan])
        np.savez(archive, w=[np.nan])
        members = {
            "bare": array.getvalue(),
            "packed.npy.gz": gzip.compress(array.getvalue()),
            "twice.npy": array.getvalue() * 2,
            "inner.npz": archive.getvalue(),
            "notes.txt": b"1 2",
        }
        # The lower limit gives the archive zip64's records.
        for limit in (zipfile.ZIP_FILECOUNT_LIMIT, 1):
            with (
                mock.patch.object(zipfile, "ZIP_FILECOUNT_LIMIT", limit),
                zipfile.ZipFile(self.scratch / "in.zip", "w") as outer,
            ):
                outer.comment = b"A comment."
                for name, contents in members.items():
                    outer.writestr(name, contents)
            self.assertEqual(b"PK\6\6" in (self.scratch / "in.zip").read_bytes(), limit == 1)
            done = opx("check", self.scratch / "in.zip", status=1)
            self.assertEqual(
                re.findall(r"in.zip, (.*): f64.1., 1 NaN", done.stdout),
                ["bare", "packed", "twice", "twice/arr_1", "inner/w"],
            )
            self.assertIn('skipped: "notes.txt"', done.stderr)

    def test_bombs_are_refused_in_little_memory(self):
        header = io.BytesIO()
        np.lib.format.write_array_header_1_0(
            header, {"descr": "<f8", "fortran_order": False, "shape": (1 << 29,)}
        )
        layers = gzip.compress(header.getvalue()) + gzip.compress(bytes(1 << 24)) * 256
        tensor = b'{"w":{"dtype":"U8","shape":[4294967296],"data_offsets":[0,4294967296]}}'
        bombs = {
            "claim.safetensors": struct.pack("<Q", len(tensor)) + tensor,
            "zeros.safetensors.gz": gzip.compress(struct.pack("<Q", len(tensor)) + tensor) + layers,
            "claim.npy": header.getvalue(),
            "zeros.npy.gz": layers,
            "column.csv.gz": gzip.compress(b"0\n" * 30_000_000),
            "nested.gz": gzip.compress(layers),
            "ones.csv.gz": gzip.compress(b"1,1\n" * (1 << 22)) * 256,
        }
        for name, contents in bombs.items():
            (self.scratch / name).write_bytes(contents)
            # A table doesn't state its size, so it is unpacked up to the limit.
            limit = ["--max-expanded-bytes", str(1 << 28)] if ".csv" in name else []
            # GNU time starts the command, since a child of this process would inherit its peak memory.
            done = subprocess.run(
                [self.need("time"), "-f%M", build_fact("OPX"), "check", *limit, self.scratch / name],
                capture_output=True,
                text=True,
            )
            self.assertRegex(done.stderr, "cut short|past the limit")
            self.assertLess(int(done.stderr.split()[-1]), 256 << 10, name)

    def test_dlpack_both_ways(self):
        bridge = ctypes.PyDLL(os.environ["PROJECT_DLPACK_BRIDGE"]).transposed
        bridge.restype, bridge.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
        pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
            ("PyCapsule_GetPointer", ctypes.pythonapi)
        )
        replace = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)(
            ("PyCapsule_SetPointer", ctypes.pythonapi)
        )

        class Transposed:
            def __init__(self, x):
                self.capsule = x.__dlpack__()
                replace(self.capsule, bridge(pointer(self.capsule, b"dltensor")))

            def __dlpack__(self, **_):
                return self.capsule

        for code in NUMBERS:
            x = sample(code)
            life = weakref.ref(x)
            view = np.from_dlpack(Transposed(x[:, ::-2]))
            self.assertTrue(np.shares_memory(view, x))
            del x
            self.assertIsNotNone(life())
            self.assert_same(view, sample(code)[:, ::-2].T)
            del view
            self.assertIsNone(life())
