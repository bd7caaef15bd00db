"""Two stages of gpu-check.sh on real text: the losses beside the CPU's, and a user's whole job. Prints Markdown."""

import json
import shutil
import sys
import time

from gpu_runs import Check, Reports, arguments, checking, largest_difference
from workloads import Settings, command, events, run, tokens_per_second

LEAST_BLEU = 30


def text(check: Check) -> bool:
    """A short run in each precision."""
    steps, update = (2, 100) if check.is_rehearsal else (20, 2000)
    sources, targets = check.real_text("train")
    data = {"train_features_file": str(sources), "train_labels_file": str(targets), "subwords": {"vocab_size": 1000}}

    def train(label: str, device: str, precision: str, *words: str) -> Reports:
        settings: Settings = {"batch_size": 0, "effective_batch_size": update, "precision": precision}
        settings |= {"max_step": steps, "save_summary_steps": 1}
        folder = check.scratch / label
        line = command(folder, "tiny", data, settings, *words, "train", binary=check.binary, device=device)
        (check.logs / f"text-{label}.log").write_text(run(line).stderr)
        return events(folder, "train")

    print(f"The text is {check.name_of_text()}.\n")
    expected = train("cpu", "cpu", "float32", "--intra_op_parallelism_threads", "4")
    print(f"| Precision | Loss at step {steps} | The CPU's | Largest difference | Bound |", "|---" * 5 + "|", sep="\n")
    is_sound = True
    for precision, bound in [("float32", 1e-3), ("float16", 5e-3), ("auto", 5e-3)]:
        found = train(precision, check.device, precision)
        difference = largest_difference(found, expected)
        is_sound &= difference < bound
        losses = f"{found[-1]['loss']:.4f} | {expected[-1]['loss']:.4f}"
        print(f"| {precision} | {losses} | {difference:.1e} | {bound:.0e} |")
    return is_sound


def job(check: Check) -> bool:
    """The tutorial's commands. A rehearsal makes two steps, and can't judge the score."""
    project = check.init(100 if check.is_rehearsal else None)
    program = [str(check.binary), "--device", check.device, "--config", str(project / "config.yml")]
    program += ["--set", f"train={json.dumps(check.limit())}"]
    if check.is_rehearsal:
        program += ["train={max_step: 2, effective_batch_size: 100, save_summary_steps: 1}", "eval.steps=2"]
        program += ["params={maximum_decoding_length: 3, length_penalty: 1}"]
    start = time.monotonic()
    (check.logs / "job.log").write_text(run([*program, "train", "--with_eval"]).stderr)
    seconds = time.monotonic() - start
    folder = project / "run"
    shutil.copy(folder / "metrics.jsonl", check.logs / "job.jsonl")
    files = ["--features_file", str(project / "test.en"), "--labels_file", str(project / "test.de")]
    bleu = json.loads(run([*program, "eval", *files]).stdout)["bleu"]
    translations = run([*program, "infer", *files[:2]]).stdout.count("\n")
    last = events(folder, "train")[-1]
    print(
        f"`init`'s configuration on {check.name_of_text()}: {last['step']:,} updates in {seconds:.0f} s with the",
        f"evaluations, at {tokens_per_second(folder):,.0f} tokens a second between them.",
        f"The best BLEU on the validation set is {max(each['bleu'] for each in events(folder, 'eval')):.2f}.",
        f"On the {translations:,} lines of the test set, BLEU is {bleu:.2f}.",
        "A rehearsal doesn't judge it." if check.is_rehearsal else f"Under {LEAST_BLEU} is a failure.",
    )
    has_all_lines = translations == (project / "test.en").read_text().count("\n")
    return has_all_lines and (check.is_rehearsal or bool(bleu >= LEAST_BLEU))


def main() -> int:
    parser = arguments(__doc__)
    parser.add_argument("stage", choices=["text", "job"])
    options = parser.parse_args()
    with checking(options) as check:
        return 0 if (text if options.stage == "text" else job)(check) else 1


if __name__ == "__main__":
    sys.exit(main())
