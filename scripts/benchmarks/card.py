"""The benchmark stage of gpu-check.sh: a search, a forced recovery and training, on generated text. Prints Markdown."""

import argparse
import json
import random
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from workloads import MODELS, Settings, command, events, run, tokens_per_second

VOCABULARY = 32000
GOAL = 1.5
CARD_RESERVE = 1 << 30  # What a real card of the size given loses to CUDA's context and a desktop.


def generate(folder: Path, pairs: int) -> Settings:
    """Words with Zipf's frequencies, in sentences with lengths like those of news: about 27 tokens, at most 100."""
    generator = random.Random(1)
    with (folder / "source").open("w") as source, (folder / "target").open("w") as target:
        for _ in range(pairs):
            length = generator.lognormvariate(3.15, 0.55)
            for side in (source, target):
                count = min(99, max(1, round(length * generator.gauss(1, 0.12))))
                print(*(2 + int((VOCABULARY - 4) ** generator.random()) for _ in range(count)), file=side)
    (folder / "vocabulary").write_text("\n".join(["<blank>", "<s>", "</s>", *map(str, range(3, VOCABULARY - 1))]))
    files = {"train_features_file": "source", "train_labels_file": "target"}
    files |= {"source_vocabulary": "vocabulary", "target_vocabulary": "vocabulary"}
    return {key: str(folder / file) for key, file in files.items()}


@dataclass
class Check:
    binary: Path
    logs: Path
    device: str
    scratch: Path
    data: Settings
    limit_bytes: int | None
    update: int
    warm_up: int  # The timed steps are twice as many.

    def train(self, label: str, name: str, **train: object) -> Path:
        folder = self.scratch / label
        settings: Settings = {"batch_size": 0, "effective_batch_size": self.update, "precision": "auto"}
        settings |= {"max_step": 3 * self.warm_up, "save_summary_steps": self.warm_up}
        settings |= {"memory_limit": f"{self.limit_bytes >> 20}MiB"} if self.limit_bytes else {}
        log = run(command(folder, name, self.data, settings | train, "train", binary=self.binary, device=self.device))
        (self.logs / f"{label}.log").write_text(log.stderr)
        for checkpoint in folder.glob("ckpt-*"):
            shutil.rmtree(checkpoint)
        return folder

    def compare(self, name: str) -> str:
        folder = self.train(name, name)
        (search,) = events(folder, "autotune")
        precision = re.findall(r"^Precision: +(\w+)", (self.logs / f"{name}.log").read_text(), re.MULTILINE)[0]
        settings = {
            "device": self.device, "precision": precision, "model": MODELS[name], "vocabulary": VOCABULARY,
            "update": self.update, "warm_up": self.warm_up, "steps": 2 * self.warm_up,
            "limit_bytes": search["limit_bytes"],
            "files": [self.data["train_features_file"], self.data["train_labels_file"]],
        }  # fmt: skip
        baseline = json.loads(
            run([sys.executable, str(Path(__file__).with_name("baseline.py")), json.dumps(settings)]).stdout
        )
        ours, theirs = tokens_per_second(folder), baseline["tokens_per_second"]
        skipped = sum(event["skipped_updates"] for event in events(folder, "train"))
        return (
            f"| {name}, {precision} | {search['batch_size']:,} ({search['trials']} trials, bound: {search['bound']}) "
            f"| {len(events(folder, 'oom'))} | {skipped} | {ours:,.0f} "
            f"| {baseline['batch_size']:,} | {theirs:,.0f} | {ours / theirs:.2f} |"
        )

    def recover(self) -> str:
        """Sets the batch size by hand, in memory that holds half of it."""
        roomy = self.train(
            "roomy", "small", max_step=3, save_summary_steps=1, effective_batch_size=max(4000, self.update)
        )
        (search,) = events(roomy, "autotune")
        limit = (search["static_bytes"] + search["peak_bytes"]) >> 21
        size = max(4000, self.update)
        tight = self.train(
            "tight",
            "small",
            max_step=3,
            save_summary_steps=1,
            effective_batch_size=size,
            batch_size=size,
            memory_limit=f"{limit}MiB",
        )
        expected, found = events(roomy, "train"), events(tight, "train")
        same_pairs = [event["pairs_checksum"] for event in found] == [event["pairs_checksum"] for event in expected]
        drift, replays = abs(found[-1]["loss"] / expected[-1]["loss"] - 1), len(events(tight, "oom"))
        summary = f"In {limit:,} MiB: {replays} replay(s), the same pairs: {same_pairs}, "
        summary += f"the loss within {drift:.1e} of a roomy run's."
        if replays == 0 or not same_pairs or drift > 0.01:
            raise RuntimeError(summary)
        return summary


def gibibytes(text: str) -> int:
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?) ?GiB", text)) or float(found[1]) < 2:
        raise argparse.ArgumentTypeError("give a size of at least 2GiB, such as 11GiB")
    return int(float(found[1]) * (1 << 30))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("logs", type=Path)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--memory", type=gibibytes)
    options = parser.parse_args()
    pairs, update, warm_up = (60000, 25000, 10) if options.device == "cuda" else (1000, 400, 1)
    limit = options.memory and options.memory - CARD_RESERVE
    table = (
        f"\n## Training\n\nReal target tokens per second, in updates of {update:,}. "
        f"The goal on a card is a ratio of {GOAL}.\n\n"
        "| Model | Searched batch | Replays | Skipped | nmt-train | PyTorch's batch | PyTorch | Ratio |\n"
        + "|---" * 8
        + "|"
    )
    status = 0
    with tempfile.TemporaryDirectory() as scratch:
        check = Check(
            options.binary,
            options.logs,
            options.device,
            Path(scratch),
            generate(Path(scratch), pairs),
            limit,
            update,
            warm_up,
        )
        for heading, name in [("## Recovery\n", ""), (table, "base"), ("", "big")]:
            if heading:
                print(heading)
            try:
                print(check.compare(name) if name else check.recover(), flush=True)
            except RuntimeError as error:
                print(f"\nFAILED: {name or 'recovery'}\n", *str(error).splitlines(), sep="\n    ", flush=True)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
