"""Scores and translates with an export, in a process that has transformers 4 on its path. JSON goes in and out."""

import json
import sys

import torch
import transformers


@torch.no_grad()
def main(folder, prefixes, sources, targets):
    assert transformers.__version__.startswith("4.")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
    losses, translations = [], []
    for source, target in zip(sources, targets, strict=True):
        text = source if prefixes[1] else f"{prefixes[0]} {source}".strip()  # Or else the tokenizer knows them.
        inputs = torch.tensor([tokenizer(text).input_ids])
        start = tokenizer.convert_tokens_to_ids(prefixes[1].split())
        words = tokenizer(text_target=target, add_special_tokens=False).input_ids
        labels = torch.tensor([[*start, *words, tokenizer.eos_token_id]])
        logits = model(inputs, labels=labels).logits
        losses.append(torch.nn.functional.cross_entropy(logits[0], labels[0], reduction="none").tolist())
        output = model.generate(inputs, num_beams=1, max_new_tokens=12)
        translations.append(tokenizer.decode(output[0], skip_special_tokens=True))
    json.dump({"losses": losses, "translations": translations}, sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1], **json.load(sys.stdin))
