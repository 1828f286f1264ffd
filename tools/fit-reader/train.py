"""Fits the reader's block scorer to what `fit export` wrote. docs/reader-quality.md has the
commands. Pages that are held out are never read."""

# /// script
# requires-python = ">=3.12"
# dependencies = ["lightgbm==4.7.0", "numpy==2.5.4", "torch==2.13.0"]
# ///

import argparse
import hashlib
import json
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
from network import FittedNetwork
from pages import Page, load

FOLDS = 4
TREES = 250
BOOSTING = {
    "objective": "cross_entropy",
    "learning_rate": 0.08,
    "num_leaves": 48,
    "feature_fraction": 0.2,
    "lambda_l2": 0.5,
    "min_sum_hessian_in_leaf": 0.05,
    "max_bin": 48,
    "use_missing": False,
    "num_threads": 1,
    "verbose": -1,
}
# Most blocks are menu entries that weigh less than this. A sample of them stands for them all.
LIGHT = 0.008


def fit_trees(pages: list[Page]) -> lightgbm.Booster:
    rows = np.concatenate([page.rows for page in pages])
    labels = np.concatenate([page.labels for page in pages])
    weights = np.concatenate([page.weights() for page in pages])
    chances = np.minimum(1, weights / LIGHT)
    kept = np.random.default_rng(0).random(len(weights)) < chances
    examples = lightgbm.Dataset(rows[kept], labels[kept], weight=(weights / chances)[kept])
    return lightgbm.train(BOOSTING, examples, TREES)


def flat_tree(root: dict[str, Any]) -> dict[str, list[Any]]:
    """A tree as `Tree` in crates/reader/src/scorer.rs has it."""
    splits: list[Any] = []
    leaves: list[float] = []

    def add(node: dict[str, Any]) -> int:
        if "leaf_value" in node:
            leaves.append(round(node["leaf_value"], 3))
            return -len(leaves)
        at = len(splits)
        splits.append(None)
        children = [add(node["left_child"]), add(node["right_child"])]
        splits[at] = [node["split_feature"], float(f"{node['threshold']:.4g}"), children]
        return at

    add(root)
    return {"splits": splits, "leaves": leaves}


def scorer(pages: list[Page]) -> dict[str, Any]:
    trees = fit_trees(pages).dump_model()["tree_info"]
    return {
        "trees": [flat_tree(tree["tree_structure"]) for tree in trees],
        "network": FittedNetwork(pages).as_json(),
    }


def cross_validated(pages: list[Page]) -> dict[str, list[float]]:
    """The scores of each page's blocks, from a fit that saw no page of its site."""
    folds = [hashlib.sha256(page.site.encode()).digest()[1] % FOLDS for page in pages]
    scores = {}
    for fold in range(FOLDS):
        seen = [page for page, its in zip(pages, folds) if its != fold]
        trees, network = fit_trees(seen), FittedNetwork(seen)
        for page in (page for page, its in zip(pages, folds) if its == fold):
            scores[page.id] = ((trees.predict(page.rows) + network.score(page)) / 2).tolist()
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("blocks", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--cross-validate", action="store_true", help="write scores, not a scorer")
    arguments = parser.parse_args()
    pages = load(arguments.blocks)
    result = cross_validated(pages) if arguments.cross_validate else scorer(pages)
    arguments.out.write_text(json.dumps(result, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
