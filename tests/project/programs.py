"""The encoder, the decoder and the tracking example, beside PyTorch and NumPy."""

import hashlib
import http.server
import json
import re
import subprocess
import threading
import unittest
from pathlib import Path

from harness import SOURCE, ProjectTest, build_fact, run

try:
    import numpy as np
except ImportError:
    HAS_NUMPY = False
else:
    HAS_NUMPY = True

RECORDED = Path(__file__).with_name("pytorch")
PYTORCH = json.loads((RECORDED / "outputs.json").read_text())
DOWNLOAD = SOURCE / "examples/download.sh"


def example(name: str) -> Path:
    return Path(build_fact("BUILD")) / "examples" / name


def number_after(label: str, text: str) -> float:
    (number,) = re.findall(rf"{label} +(-?\d\S*)", text)
    return float(number)


needs_numpy = unittest.skipUnless(HAS_NUMPY, "NumPy isn't installed")


class Programs(ProjectTest):
    def weights(self, name: str) -> Path:
        """Returns the model's folder, which ./dev run shares, or skips the test."""
        command = ["timeout", "180", str(DOWNLOAD), name, str(SOURCE / "build/models")]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode != 0:
            self.skipTest(f"the {name}'s weights can't be had (status {done.returncode}): {done.stderr}")
        folder = Path(done.stdout.rstrip("\n"))
        digest = hashlib.sha256()
        with (folder / "model.safetensors").open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
        if digest.hexdigest() != PYTORCH[name]["sha256"]:
            self.skipTest(f"{folder} has other weights than those that PyTorch's outputs were recorded with")
        return folder

    def run_clean(self, name: str, *arguments: str | Path) -> str:
        """Runs an example under the profiler and the panic modes. A panic would make it fail."""
        done = run(example(name), *arguments, env={"OPX_MODE": "all,any_panic"})
        self.assertRegex(done.stderr, rf"^\s*opx profile: {name}")
        self.assertNotIn("P.A.N.I.C.", done.stdout + done.stderr)
        return done.stdout

    def assert_refused(self, name: str, *arguments: str | Path, saying: str) -> None:
        done = run(example(name), *arguments, status=1)
        self.assertEqual(done.stdout, "")
        self.assertIn(saying, done.stderr)

    @needs_numpy
    def test_encoder_matches_pytorch(self) -> None:
        folder, file = self.weights("encoder"), self.scratch / "out.npz"
        ids = np.array([row.split() for row in PYTORCH["encoder"]["ids"]], dtype=np.int64)
        hidden = np.load(RECORDED / "hidden.npy")
        lengths = np.count_nonzero(ids, axis=1)
        embeddings = np.stack([rows.mean(axis=0) for rows in np.split(hidden, lengths.cumsum()[:-1])])
        units = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
        self.assertLess(lengths.min(), lengths.max(), "the batch must be padded")

        rows = [
            line.split(maxsplit=len(ids))
            for line in self.run_clean("encoder", folder, "--save", file).splitlines()[1:]
        ]
        self.assertEqual([row[-1] for row in rows], PYTORCH["encoder"]["sentences"])
        np.testing.assert_allclose(np.array([row[:-1] for row in rows], float), units @ units.T, atol=6e-4)
        with np.load(file) as saved:
            np.testing.assert_array_equal(saved["ids"], ids)
            np.testing.assert_allclose(saved["hidden"][ids != 0], hidden, rtol=0, atol=1e-4)
            np.testing.assert_allclose(saved["embeddings"], embeddings, rtol=0, atol=1e-4)

        # The shortest sentence gives the same without padding, as the caller's own ids.
        shortest = lengths.argmin()
        self.run_clean(
            "encoder", folder, "--ids", ",".join(map(str, ids[shortest, : lengths.min()])), "--save", file
        )
        with np.load(file) as saved:
            np.testing.assert_allclose(saved["embeddings"], embeddings[[shortest]], rtol=0, atol=1e-4)

    @needs_numpy
    def test_decoder_matches_pytorch(self) -> None:
        folder = self.weights("decoder")
        f32, own_f32, bf16, own_bf16 = PYTORCH["decoder"]["runs"]
        self.assertEqual(len(f32["new_ids"].split()), 32)
        own = ("--ids", own_f32["prompt"], "--tokens", str(len(own_f32["new_ids"].split())))
        for arguments, runs in (((), (f32, bf16)), (own, (own_f32, own_bf16))):
            printed = self.run_clean("decoder", folder, *arguments)
            sums = re.findall(r"log probability: (\S+)", printed)
            expected = "".join(
                f"{each['weights']} weights\nnew ids: {each['new_ids']}\n"
                f"log probability: {total}\ntext: {each['text']}\n\n"
                for each, total in zip(runs, sums, strict=True)
            )
            self.assertEqual(printed, expected)
            # The tokens may be the same for both dtypes, but their probabilities tell the two apart.
            wanted = [each["log_probability"] for each in runs]
            self.assertGreater(abs(wanted[0] - wanted[1]), 1e-2)
            np.testing.assert_allclose(np.array(sums, float), wanted, rtol=0, atol=2e-3)

    @needs_numpy
    def test_tracking_matches_numpy(self) -> None:
        printed = self.run_clean("tracking", "--save", self.scratch / "out.npz")
        with np.load(self.scratch / "out.npz") as saved:
            measurements, noise, alone, batch, fit = (
                saved[key] for key in ("measurements", "noise", "alone", "batch", "fit")
            )
        self.assertEqual(batch.shape, (1000, 6, 1))

        # The three axes are independent, so this filter has 2 states, and a column for each axis.
        f, g = np.array([[1, 0.1], [0, 1]]), np.array([[0.005], [0.1]])
        x, p = np.zeros((1000, 2, 3)), np.tile(100 * np.eye(2), (1000, 1, 1))
        for z in measurements:
            x, p = f @ x, f @ p @ f.T + g @ g.T
            gain = p[:, :, :1] / (p[:, :1, :1] + noise**2)
            x, p = x + gain * (z.swapaxes(1, 2) - x[:, :1]), p - gain * p[:, :1]
        np.testing.assert_allclose(batch, x.reshape(batch.shape), rtol=0, atol=1e-9)
        np.testing.assert_allclose(alone, batch[0], rtol=0, atol=1e-11)

        # The errors beside the simulated truth are those that the theory predicts.
        variances = {
            "measured position:": noise**2,
            "estimated position:": p[:, 0, 0],
            "estimated velocity:": p[:, 1, 1],
        }
        for label, variance in variances.items():
            self.assertAlmostEqual(number_after(label, printed) / np.sqrt(variance.mean()), 1, delta=0.05)

        self.assertIn("singular to within rounding", printed)
        advised, added = number_after("Add a jitter of", printed), number_after("with a jitter of", printed)
        self.assertEqual(advised, added)
        error = np.abs(fit - np.sin(np.linspace(0, 10, 101))).max()
        self.assertLess(error, 1e-4)
        self.assertAlmostEqual(number_after("by at most", printed) / error, 1, delta=0.01)

    def test_wrong_calls_are_explained(self) -> None:
        absent = self.scratch / "absent"
        for name, last, too_many in (("encoder", 30521, 513), ("decoder", 50256, 993)):
            for arguments in ((), ("--help",), (absent, "--ids"), (absent, "--colour", "red")):
                self.assert_refused(name, *arguments, saying=f"usage: {name}")
            self.assert_refused(name, absent, saying=str(absent / "model.safetensors"))
            for word in ("cat", "-1", "1.5", "", "7 8", str(last + 1), "9" * 30):
                self.assert_refused(name, absent, "--ids", f"5,{word},6", saying=f"'{word}' isn't a token id")
            for count in (0, too_many):
                ids = ",".join([str(last)] * count)
                self.assert_refused(
                    name, absent, "--ids", ids, saying=f"1 to {too_many - 1} ids, not {count}"
                )
        self.assert_refused("decoder", absent, "--tokens", "0", saying="'0' isn't a number of tokens")
        self.assert_refused("tracking", "--save", saying="usage: tracking")

    def test_download_happens_once_and_leaves_no_partial_file(self) -> None:
        self.need("curl")
        requests = []

        class Mirror(http.server.BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                requests.append(self.path)
                self.send_response(200)
                # The first answer breaks off.
                self.send_header("Content-Length", "99" if len(requests) == 1 else "7")
                self.end_headers()
                self.wfile.write(b"weights")

        with http.server.HTTPServer(("127.0.0.1", 0), Mirror) as server:
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            env = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}/", "no_proxy": "127.0.0.1"}
            model = "sentence-transformers/all-MiniLM-L6-v2"
            self.assertIn("download failed", run(DOWNLOAD, "encoder", self.scratch, env=env, status=1).stderr)
            self.assertEqual(list((self.scratch / model).iterdir()), [])
            self.assertIn("Downloading", run(DOWNLOAD, "encoder", self.scratch, env=env).stderr)
            again = run(DOWNLOAD, "encoder", self.scratch, env=env)
            run(DOWNLOAD, "decoder", self.scratch, env=env)
            server.shutdown()
        self.assertEqual((again.stdout, again.stderr), (f"{self.scratch / model}\n", ""))
        self.assertEqual((self.scratch / model / "model.safetensors").read_bytes(), b"weights")
        self.assertEqual(requests[:2], [f"/{model}/resolve/main/model.safetensors"] * 2)
        files = ("model.safetensors", "merges.txt")
        self.assertEqual(requests[2:], [f"/distilbert/distilgpt2/resolve/main/{file}" for file in files])
