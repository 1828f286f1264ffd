"""The pages that `fit export` wrote: `Features` of crates/reader/src/features.rs, with labels."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Array = Any


@dataclass
class Page:
    id: str
    site: str
    labels: Array
    rows: Array
    words: Array
    features: dict[str, Any]

    def weights(self) -> Array:
        """A block weighs what it can do to its page's F1."""
        words = self.words + 1
        return words / ((words * self.labels).sum() + 150)

    def names(self) -> list[list[int]]:
        groups = self.features["groups"]
        return [*groups["block_names"], *(group["names"] for group in groups["all"])]


def load(path: Path) -> list[Page]:
    pages = []
    with path.open() as lines:
        for page in map(json.loads, lines):
            features = page["features"]
            labels, rows, words = (
                np.array(values, np.float32)
                for values in (page["labels"], features.pop("rows"), features["words"])
            )
            if len(labels):
                pages.append(
                    Page(page["id"], page["site"], labels.clip(0, 1), rows, words, features)
                )
    return pages
