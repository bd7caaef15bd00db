"""What the stages of gpu-check.sh share: their options, their text, and runs of nmt-train that save nothing."""

import argparse
import gzip
import os
import random
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from workloads import REPO, Settings, command, events, run

VOCABULARY = 32000
GPU_RESERVE = 1 << 30  # What a real GPU of the size given loses to CUDA's context and a desktop.
Reports = list[Settings]


def generate(folder: Path, pairs: int, vocabulary: int = VOCABULARY) -> Settings:
    """Words with Zipf's frequencies, in sentences with lengths like those of news: about 27 tokens, at most 100."""
    generator = random.Random(1)
    folder.mkdir(exist_ok=True)
    with (folder / "source").open("w") as source, (folder / "target").open("w") as target:
        for _ in range(pairs):
            length = generator.lognormvariate(3.15, 0.55)
            for side in (source, target):
                count = min(99, max(1, round(length * generator.gauss(1, 0.12))))
                print(*(2 + int((vocabulary - 4) ** generator.random()) for _ in range(count)), file=side)
    (folder / "vocabulary").write_text("\n".join(["<blank>", "<s>", "</s>", *map(str, range(3, vocabulary - 1))]))
    files = {"train_features_file": "source", "train_labels_file": "target"}
    files |= {"source_vocabulary": "vocabulary", "target_vocabulary": "vocabulary"}
    return {key: str(folder / file) for key, file in files.items()}


def is_simulated() -> bool:
    return "GPU_SIM_MODEL" in os.environ


def log_only_on_the_simulator() -> None:
    """It would take days to execute models of this size."""
    if is_simulated():
        os.environ.update(GPU_SIM_EXECUTE="0")


@dataclass
class Check:
    binary: Path
    logs: Path
    device: str
    scratch: Path
    multi30k: Path
    limit_bytes: int | None

    @property
    def is_rehearsal(self) -> bool:
        return self.device == "cpu" or is_simulated()

    def limit(self) -> Settings:
        return {"memory_limit": f"{self.limit_bytes >> 20}MiB"} if self.limit_bytes else {}

    def generated(self, vocabulary: int = VOCABULARY) -> Settings:
        return generate(self.scratch / f"text-{vocabulary}", 60000 if self.device == "cuda" else 1000, vocabulary)

    def real_text(self, name: str) -> tuple[Path, Path]:
        """The sources and targets of "train" or "val"."""
        if self.multi30k.is_dir():
            return self.multi30k / f"{name}.en.gz", self.multi30k / f"{name}.de.gz"
        stem = "valid" if name == "val" else name
        return REPO / f"data/{stem}.src", REPO / f"data/{stem}.tgt"

    def name_of_text(self) -> str:
        return "Multi30k" if self.multi30k.is_dir() else "the demo's invented language, which is NOT real text"

    def init(self, pairs: int | None = None) -> Path:
        """Returns the folder that `init` makes of the first of those pairs, or of all."""
        files = [self.scratch / name for name in ("corpus.en", "corpus.de")]
        for original, copy in zip(self.real_text("train"), files, strict=True):
            text = gzip.decompress(original.read_bytes()) if original.suffix == ".gz" else original.read_bytes()
            copy.write_bytes(b"".join(text.splitlines(keepends=True)[:pairs]))
        project = self.scratch / "project"
        result = run(
            [str(self.binary), "--device", self.device, "init", *map(str, files), "--output_dir", str(project)]
        )
        (self.logs / "init.log").write_text(result.stderr)
        return project

    def command(self, label: str, name: str, data: Settings, train: Settings, *arguments: str) -> list[str]:
        settings = {"batch_size": 0, "precision": "auto"} | self.limit() | train
        return command(self.scratch / label, name, data, settings, *arguments, binary=self.binary, device=self.device)

    def train_until(self, label: str, line: Sequence[str], is_enough: Callable[[Reports], bool]) -> Path:
        """Runs `line`, which trains in the folder `label`, and kills it once its reports are enough. A large model
        would take longer to save than to time."""
        folder, log = self.scratch / label, self.logs / f"{label}.log"
        with log.open("w") as output, subprocess.Popen(line, stdout=output, stderr=output) as process:
            while not ((folder / "metrics.jsonl").exists() and is_enough(events(folder, "train"))):
                if process.poll() is not None:
                    raise RuntimeError(log.read_text()[-2000:])
                time.sleep(0.1)
            process.kill()
        shutil.copy(folder / "metrics.jsonl", self.logs / f"{label}.jsonl")
        return folder


def gibibytes(text: str) -> int:
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?) ?GiB", text)) or float(found[1]) < 2:
        raise argparse.ArgumentTypeError("give a size of at least 2GiB, such as 11GiB")
    return int(float(found[1]) * (1 << 30))


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("binary", type=Path)
    parser.add_argument("logs", type=Path)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--memory", type=gibibytes)
    parser.add_argument("--text", type=Path, default=Path("multi30k"), help="the folder of Multi30k's raw files")
    return parser


@contextmanager
def checking(options: argparse.Namespace) -> Iterator[Check]:
    limit = options.memory and options.memory - GPU_RESERVE
    with tempfile.TemporaryDirectory() as scratch:
        yield Check(options.binary, options.logs, options.device, Path(scratch), options.text, limit)


def largest_difference(ours: Reports, theirs: Reports, key: str = "loss") -> float:
    """Between two runs' figures, relative. Infinite if they trained on other pairs."""
    if [each["pairs_checksum"] for each in ours] != [each["pairs_checksum"] for each in theirs]:
        return float("inf")
    pairs = zip(ours, theirs, strict=True)
    return float(max(abs(a[key] - b[key]) / max(b[key], 1e-9) for a, b in pairs))
