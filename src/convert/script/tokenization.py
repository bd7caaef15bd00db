"""OpenNMT-tf's tokenizers, for a model that has one."""

from pathlib import Path
from typing import Any


class OpenNmtTokenizer:
    def __init__(self, folder: Path, options: dict[str, Any]) -> None:
        self.tokenizer = None
        if options.get("mode") != "CharacterTokenizer":
            import pyonmttok  # type: ignore[import-not-found]

            paths = {key: str(folder / name) for key, name in options.items() if key.endswith("_path")}
            self.tokenizer = pyonmttok.Tokenizer(**{"mode": "conservative", **options, **paths})

    def split(self, text: str) -> list[str]:
        return list(self.tokenizer(text, training=False) if self.tokenizer else text.replace(" ", "▁"))

    def join(self, tokens: list[str]) -> str:
        return str(self.tokenizer.detokenize(tokens)) if self.tokenizer else "".join(tokens).replace("▁", " ")
