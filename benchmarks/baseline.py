"""What nmt-train's speed on a GPU is compared with. Prints real target tokens per second, and a batch size, as JSON.

Usage: baseline.py SETTINGS_JSON. The setting "mode" is one of:
  eager     plain PyTorch: padded, length-bucketed, autocast, with fused attention and Adam
  compiled  the same, with each layer and the loss under torch.compile
  gemm      only the GEMMs of the linear layers, forward and backward, which no trainer can avoid
"""

import json
import os
import random
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch  # type: ignore[import-not-found]
from torch import nn

Pair = tuple[list[int], list[int]]
BLANK, START, END = 0, 1, 2


class Loss(nn.Module):  # type: ignore[misc]
    def __init__(self, embedding: nn.Embedding) -> None:
        super().__init__()
        self.output = nn.Linear(embedding.embedding_dim, embedding.num_embeddings)
        self.output.weight = embedding.weight

    def forward(self, hidden: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        logits = self.output(hidden)
        return nn.functional.cross_entropy(logits, labels, ignore_index=BLANK, label_smoothing=0.1, reduction="sum")


class Translator(nn.Module):  # type: ignore[misc]
    def __init__(self, shape: dict[str, int], vocabulary: int) -> None:
        super().__init__()
        width, layers = shape["num_units"], shape["num_layers"]
        self.embedding = nn.Embedding(vocabulary, width)
        nn.init.normal_(self.embedding.weight, std=width**-0.5)
        self.loss = Loss(self.embedding)
        self.dropout = nn.Dropout(0.1)
        self.layers = nn.Transformer(
            width, shape["num_heads"], layers, layers, shape["ffn_inner_dim"], 0.1, batch_first=True, norm_first=True
        )
        for layer in [*self.layers.encoder.layers, *self.layers.decoder.layers]:
            layer.dropout.p = shape.get("ffn_dropout", 0.1)
        for part in self.layers.modules():
            if isinstance(part, nn.MultiheadAttention):
                part.dropout = shape.get("attention_dropout", 0.1)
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
        return self.loss(hidden.flatten(0, 1), target[:, 1:].flatten())

    def compile_by_layer(self) -> None:
        """Layers of one kind share their code, so this takes a fraction of the time that the whole model would."""
        for part in [*self.layers.encoder.layers, *self.layers.decoder.layers, self.loss]:
            part.compile(dynamic=True)


def cost(pair: Pair) -> int:
    return max(len(pair[0]), len(pair[1]) - 1)


def batches(pairs: list[Pair], size: int, count: int, pinned: bool) -> list[list[torch.Tensor]]:
    """Spread evenly over the corpus's lengths, and padded beforehand, so the baseline never waits for its data."""
    groups: list[list[Pair]] = [[]]
    for pair in sorted(pairs, key=lambda pair: (cost(pair), len(pair[1]))):
        if (len(groups[-1]) + 1) * cost(pair) > size and groups[-1]:
            groups.append([])
        groups[-1].append(pair)
    chosen = [groups[int((place + 0.5) * len(groups) / count)] for place in random.sample(range(count), count)]
    padded = [
        [
            nn.utils.rnn.pad_sequence([torch.tensor(ids) for ids in side], True, BLANK)
            for side in zip(*group, strict=True)
        ]
        for group in chosen
    ]
    return [[side.pin_memory() if pinned else side for side in batch] for batch in padded]


def seconds_per_call(work: Callable[[], None], device: str, least_seconds: float) -> float:
    """The first call isn't timed, so every shape has been compiled, planned and allocated."""
    work()
    getattr(torch, device).synchronize()
    start, calls = time.perf_counter(), 0
    while calls == 0 or time.perf_counter() - start < least_seconds:
        work()
        getattr(torch, device).synchronize()
        calls += 1
    return (time.perf_counter() - start) / calls


def train(settings: dict[str, Any], pairs: list[Pair], accumulation: int) -> float:
    device, dtype = settings["device"], getattr(torch, settings["precision"])
    with torch.device(device):
        model = Translator(settings["model"], settings["vocabulary"])
    if settings["mode"] == "compiled":
        model.compile_by_layer()
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-4, fused=True)
    scaler = torch.amp.GradScaler(device, enabled=dtype == torch.float16)
    chosen = batches(pairs, settings["update"] // accumulation, settings["updates"] * accumulation, device == "cuda")

    def train_on_all() -> None:
        for number, (source, target) in enumerate(chosen, start=1):
            with torch.autocast(device, dtype, enabled=dtype != torch.float32):
                loss = model(source.to(device, non_blocking=True), target.to(device, non_blocking=True))
            scaler.scale(loss / settings["update"]).backward()
            if number % accumulation == 0:
                scaler.step(optimizer)
                scaler.update()
                optimizer.zero_grad()

    tokens = sum(int((target[:, 1:] != BLANK).sum()) for _, target in chosen)
    return tokens / seconds_per_call(train_on_all, device, settings["seconds"])


def gemm_limit(settings: dict[str, Any], tokens: int) -> float:
    device, shape = settings["device"], settings["model"]
    layers, width, inner = shape["num_layers"], shape["num_units"], shape["ffn_inner_dim"]
    linear_layers = [
        (2 * layers, width, 3 * width), (4 * layers, width, width), (layers, width, 2 * width),
        (2 * layers, width, inner), (2 * layers, inner, width), (1, width, settings["vocabulary"]),
    ]  # fmt: skip
    dtype = getattr(torch, settings["precision"])
    operands = [
        (count, *(torch.randn(size, device=device, dtype=dtype) for size in [(tokens, i), (o, i), (tokens, o)]))
        for count, i, o in linear_layers
    ]

    def multiply() -> None:
        for count, inputs, weight, output_gradient in operands:
            for _ in range(count):
                torch.mm(inputs, weight.T)
                torch.mm(output_gradient, weight)
                torch.mm(output_gradient.T, inputs)

    if device == "cuda" and "GPU_SIM_MODEL" not in os.environ:  # Or Python's calls would bound a narrow model.
        multiply()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            multiply()
        return tokens / seconds_per_call(graph.replay, device, settings["seconds"] / 5)
    return tokens / seconds_per_call(multiply, device, settings["seconds"] / 5)


def main(settings: dict[str, Any]) -> None:
    random.seed(1)
    settings["vocabulary"] += -settings["vocabulary"] % 64  # Tensor cores want it, and nmt-train pads too.
    if settings["mode"] == "gemm":
        rate, size = max(
            (gemm_limit(settings, size), size) for size in {min(settings["update"], n) for n in (4096, 16384)}
        )
        print(json.dumps({"tokens_per_second": rate, "batch_size": size}))
        return
    if settings["device"] == "cuda":
        torch.backends.cuda.enable_cudnn_sdp(False)  # It builds a plan for each new shape, and shapes are seldom alike.
        if limit := settings["limit_bytes"]:
            torch.cuda.set_per_process_memory_fraction(
                min(1.0, limit / torch.cuda.get_device_properties(0).total_memory)
            )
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
