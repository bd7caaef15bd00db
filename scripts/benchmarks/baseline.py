"""Trains as plain PyTorch would: padded, length-bucketed, autocast, with fused attention and Adam.

Usage: baseline.py SETTINGS_JSON. Prints its real target tokens per second and its batch size, as JSON.
"""

import json
import random
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch  # type: ignore[import-not-found]
from torch import nn

Pair = tuple[list[int], list[int]]
BLANK, START, END = 0, 1, 2


class Translator(nn.Module):  # type: ignore[misc]
    def __init__(self, shape: dict[str, int], vocabulary: int) -> None:
        super().__init__()
        width, layers = shape["num_units"], shape["num_layers"]
        self.embedding = nn.Embedding(vocabulary, width)
        nn.init.normal_(self.embedding.weight, std=width**-0.5)
        self.output = nn.Linear(width, vocabulary)
        self.output.weight = self.embedding.weight
        self.dropout = nn.Dropout(0.1)
        self.layers = nn.Transformer(
            width, shape["num_heads"], layers, layers, shape["ffn_inner_dim"], 0.1, batch_first=True, norm_first=True
        )
        angles = torch.arange(256).unsqueeze(1) * torch.logspace(0, -4, width // 2)
        self.register_buffer("positions", torch.cat([angles.sin(), angles.cos()], 1))

    def embed(self, ids: torch.Tensor) -> torch.Tensor:
        return self.dropout(self.embedding(ids) * self.embedding.embedding_dim**0.5 + self.positions[: ids.size(1)])

    def forward(self, source: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        padding = source == BLANK
        causal = nn.Transformer.generate_square_subsequent_mask(target.size(1) - 1, device=target.device)
        hidden = self.layers(
            self.embed(source), self.embed(target[:, :-1]), tgt_mask=causal, tgt_is_causal=True,
            src_key_padding_mask=padding, memory_key_padding_mask=padding,
        )  # fmt: skip
        logits, labels = self.output(hidden).flatten(0, 1), target[:, 1:].flatten()
        return nn.functional.cross_entropy(logits, labels, ignore_index=BLANK, label_smoothing=0.1, reduction="sum")


def cost(pair: Pair) -> int:
    return max(len(pair[0]), len(pair[1]) - 1)


def batches(pairs: list[Pair], size: int, pinned: bool) -> Iterator[list[torch.Tensor]]:
    """Endless. All are padded beforehand, so the baseline never waits for its data."""
    groups: list[list[Pair]] = [[]]
    for pair in sorted(pairs, key=lambda pair: (cost(pair), len(pair[1]))):
        if (len(groups[-1]) + 1) * cost(pair) > size and groups[-1]:
            groups.append([])
        groups[-1].append(pair)
    padded = [
        [
            torch.tensor([ids + [BLANK] * (max(map(len, side)) - len(ids)) for ids in side])
            for side in zip(*group, strict=True)
        ]
        for group in groups
    ]
    padded = [[side.pin_memory() if pinned else side for side in batch] for batch in padded]
    while True:
        yield from random.sample(padded, len(padded))


def train(settings: dict[str, Any], pairs: list[Pair], accumulation: int) -> float:
    device, dtype = settings["device"], getattr(torch, settings["precision"])
    model = Translator(settings["model"], settings["vocabulary"]).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-4, fused=True)
    scaler = torch.amp.GradScaler(device, enabled=dtype == torch.float16)
    stream = batches(pairs, settings["update"] // accumulation, pinned=device == "cuda")
    start, tokens = 0.0, 0
    for step in range(settings["warm_up"] + settings["steps"]):
        if step == settings["warm_up"]:
            getattr(torch, device).synchronize()
            start, tokens = time.perf_counter(), 0
        for _ in range(accumulation):
            source, target = next(stream)
            tokens += int((target[:, 1:] != BLANK).sum())
            with torch.autocast(device, dtype, enabled=dtype != torch.float32):
                loss = model(source.to(device, non_blocking=True), target.to(device, non_blocking=True))
            scaler.scale(loss / settings["update"]).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
    getattr(torch, device).synchronize()
    return tokens / (time.perf_counter() - start)


def main(settings: dict[str, Any]) -> None:
    random.seed(1)
    if settings["device"] == "cuda":
        total = torch.cuda.get_device_properties(0).total_memory
        torch.cuda.set_per_process_memory_fraction(min(1.0, settings["limit_bytes"] / total))
    sources, targets = (
        [[int(word) for word in line.split()] for line in Path(name).read_text().splitlines()]
        for name in settings["files"]
    )
    pairs = [(source, [START, *target, END]) for source, target in zip(sources, targets, strict=True)]
    for accumulation in [1, 2, 3, 4, 6, 8, 12, 16, 24, 32]:
        try:
            rate = train(settings, pairs, accumulation)
        except torch.OutOfMemoryError:
            continue
        print(json.dumps({"tokens_per_second": rate, "batch_size": settings["update"] // accumulation}))
        return
    sys.exit("the baseline doesn't fit in memory")


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
