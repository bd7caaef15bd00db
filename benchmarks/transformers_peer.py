"""transformers' side of published.py: its tokens, scores and translations, and its training."""

import json
import random
import sys
import time
from typing import Any

import torch  # type: ignore[import-not-found]
import transformers  # type: ignore[import-not-found]

UPDATE_TOKENS = 2048


class Peer:
    def __init__(self, name: str) -> None:
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name, dtype=torch.float32)

    def batch(self, pairs: list[tuple[str, str]]) -> Any:
        sources, targets = zip(*pairs, strict=True)
        batch = self.tokenizer(list(sources), text_target=list(targets), padding=True, return_tensors="pt")
        batch["labels"][batch["labels"] == self.tokenizer.pad_token_id] = -100
        return batch

    def groups(self, pairs: list[tuple[str, str]], tokens: int) -> list[list[int]]:
        """The pairs' numbers, by length, with at most so many tokens on either padded side."""
        sides = [self.tokenizer(list(side)).input_ids for side in zip(*pairs, strict=True)]
        lengths = [max(map(len, pair)) for pair in zip(*sides, strict=True)]
        groups: list[list[int]] = [[]]
        for number in sorted(range(len(pairs)), key=lambda i: (lengths[i], len(sides[1][i]))):
            if (len(groups[-1]) + 1) * lengths[number] > tokens:
                groups.append([])
            groups[-1].append(number)
        return groups

    def losses(self, pairs: list[tuple[str, str]]) -> list[list[float]]:
        found: list[list[float]] = [[] for _ in pairs]
        for group in self.groups(pairs, 600):
            batch = self.batch([pairs[i] for i in group])
            with torch.no_grad():
                logits = self.model(**batch).logits
            for number, scores, labels in zip(group, logits, batch["labels"], strict=True):
                found[number] = torch.nn.functional.cross_entropy(scores, labels, reduction="none")[
                    labels >= 0
                ].tolist()
        return found

    def translate(self, sources: list[str], longest: int) -> list[list[str]]:
        """Greedily, and as tokens without the end's."""
        found: list[list[str]] = [[] for _ in sources]
        for group in self.groups([(source, "") for source in sources], 1000):
            batch = self.tokenizer([sources[i] for i in group], padding=True, return_tensors="pt")
            for number, ids in zip(
                group, self.model.generate(**batch, num_beams=1, max_new_tokens=longest), strict=True
            ):
                found[number] = [t for t in self.tokenizer.convert_ids_to_tokens(ids) if t not in ("<pad>", "</s>")]
        return found

    def train(self, pairs: list[tuple[str, str]], updates: int, in_bfloat16: bool) -> float:
        """Returns target tokens per second, without the first update."""
        groups = self.groups(pairs, UPDATE_TOKENS)
        batches = [self.batch([pairs[i] for i in group]) for group in random.Random(0).sample(groups, updates)]
        optimizer = torch.optim.AdamW(self.model.train().parameters(), lr=5e-4, weight_decay=0, fused=True)
        ends = []
        for batch in batches:
            with torch.autocast("cpu", torch.bfloat16, enabled=in_bfloat16):
                loss = self.model(**batch, use_cache=False).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            ends.append(time.perf_counter())
        return sum(int((batch["labels"] >= 0).sum()) for batch in batches[1:]) / (ends[-1] - ends[0])


if __name__ == "__main__":  # MODEL PAIRS.json UPDATES PRECISION
    with open(sys.argv[2]) as file:
        print(Peer(sys.argv[1]).train(json.load(file), int(sys.argv[3]), sys.argv[4] == "bfloat16"))
