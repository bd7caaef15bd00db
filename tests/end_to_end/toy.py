"""A made-up corpus that is translated word by word, and a model that learns it in seconds."""

import json
import random
import subprocess

from conftest import BINARY, events
from jobs import wait_until

WORDS = dict(
    zip(
        ["sun", "moon", "star", "rain", "wind", "snow", "tree", "hill"],
        ["sonne", "mond", "stern", "regen", "luft", "schnee", "baum", "berg"],
        strict=True,
    )
)
CONFIG = """model_dir: run
model: {num_layers: 1, num_units: 32, num_heads: 2, ffn_inner_dim: 32}
data:
  train_features_file: train.en
  train_labels_file: train.de
  eval_features_file: valid.en
  eval_labels_file: valid.de
  subwords: {vocab_size: 400}
params: {learning_rate: 0.005, maximum_decoding_length: 12}
train: {batch_size: 16, max_step: 4, save_summary_steps: 10}
"""
QUICK = [
    "model={dropout: 0, attention_dropout: 0, ffn_dropout: 0, num_heads: 4, num_units: 48, positions: rotary}",
    "params={learning_rate: 0.01, decay_type: WarmupHoldDecay, decay_params: {warmup_steps: 50}}",
    "params={maximum_decoding_length: 40, beam_width: 4}",
    "train={max_step: 600, batch_size: 48}",
    "data.placeholders=[markup]",
]


def sentence_pairs(count, seed):
    rng = random.Random(seed)
    sources = [rng.choices(list(WORDS), k=rng.randint(3, 6)) for _ in range(count)]
    return [(" ".join(words), " ".join(WORDS[word] for word in words)) for words in sources]


class Toy:
    """A folder with that corpus and `toy.yml`, in which commands run."""

    def __init__(self, folder):
        self.folder = folder
        for name, pairs in [("train", sentence_pairs(400, 1)), ("valid", sentence_pairs(10, 2))]:
            self.write(f"{name}.en", [source for source, _ in pairs])
            self.write(f"{name}.de", [target for _, target in pairs])
        (folder / "toy.yml").write_text(CONFIG)

    def __truediv__(self, name):
        return self.folder / name

    def write(self, name, lines):
        (self / name).write_text("".join(line + "\n" for line in lines))

    def command(self, words, *settings):
        return [
            BINARY,
            "--device",
            "cpu",
            "--intra_op_parallelism_threads",
            "1",
            *words.split(),
            *(["--set", *settings] if settings else []),
        ]

    def run(self, words, *settings, status=0, **options):
        """`words` has spaces between the arguments, and `settings` are for --set."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        result = subprocess.run(
            self.command(words, *settings), cwd=self.folder, text=True, timeout=120, check=False, **options
        )
        assert result.returncode == status, result.stderr
        return result

    def train(self, *settings, options="", status=0):
        return self.run(f"--config toy.yml train {options}", *settings, status=status).stderr

    def train_with_tags(self):
        for side, name in enumerate(["train.en", "train.de"]):
            lines = [pair[side].split() for pair in sentence_pairs(3000, 1)]
            self.write(
                name,
                [
                    " ".join(f"<b>{word}</b>" if (i + n) % 9 == 0 else word for i, word in enumerate(words))
                    for n, words in enumerate(lines)
                ],
            )
        self.train(*QUICK, "infer.shortlist=true")

    def start(self, *settings, options="", before=(), **popen):
        """A training in the background, once it has logged step 20."""
        command = [*before, *self.command(f"--config toy.yml train {options}", *settings)]
        process = subprocess.Popen(command, cwd=self.folder, text=True, **({"stderr": subprocess.PIPE} | popen))
        self.wait_for_step(20)
        return process

    def wait_for_step(self, step):
        log = self / "run/metrics.jsonl"
        wait_until(lambda: log.exists() and f'"step":{step},' in log.read_text())

    def steps(self, folder="run"):
        return sorted(int(name) for path in (self / folder).glob("ckpt-*") if (name := path.name[5:]).isdigit())

    def state(self, checkpoint):
        return json.loads((self / checkpoint / "state.json").read_text())

    def events(self, kind):
        return events(self / "run", kind)

    def target_tokens(self, model, target, *settings):
        self.write("pair.tsv", [f"sun\t{target}"])
        words = f"--model_dir {model} score --features_file pair.tsv --predictions_file pair.tsv"
        return self.run(words, "score.with_token_level=true", *settings).stdout.split(" ||| ")[1].split()

    def score(self, model, source, target, *settings):
        self.write("pair.tsv", [f"{source}\t{target}"])
        words = f"--model_dir {model} score --features_file pair.tsv --predictions_file pair.tsv"
        return float(self.run(words, *settings).stdout.split()[0])

    def infer(self, model, text, *settings, status=0):
        return self.run(f"--model_dir {model} infer --features_file -", *settings, input=text + "\n", status=status)


def warnings_in(log):
    return [line for line in log.splitlines() if line.startswith("warning:")]
