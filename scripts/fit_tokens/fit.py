"""Fits the estimator's weights to ctok on CORPUS/train, and prints them as weights.tsv."""

# Fitting both estimators needs Python 3.12 with `pip install ctok numpy scipy html2text`, and
# agent-bench, lynx, w3m and Playwright MCP on PATH. docs/accuracy.md has their errors.
#
#   fit=scripts/fit_tokens
#   python $fit/corpus.py corpus pages tasks.json    # a `pages` task file of saved pages
#   python $fit/corpus.py corpus snapshots tasks.json
#   python $fit/corpus.py corpus languages /usr/share/locale
#   python $fit/corpus.py corpus code FOLDER         # crates, Python's library, node_modules
#   python $fit/corpus.py corpus noise
#   python $fit/fit.py corpus > weights.tsv && mv weights.tsv crates/base/src/tokens/estimate/
#   cargo install --path . && python $fit/check.py corpus    # prints the errors
#
# The faster estimator uses two more kinds of text, and was fitted without the snapshots:
#
#   python $fit/corpus.py corpus shell FOLDER
#   python $fit/corpus.py corpus terminal FOLDER
#   python $fit/sizes.py corpus > crates/usage/src/sessions/size/sizes.tsv    # and its errors
#
# The scripts get features and counts from the binary, so that those are defined only in
# crates/base/src/tokens/estimate/.

# mypy: disable-error-code="import-untyped, import-not-found"

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

# isort: split
from samples import FAMILIES, MAIN_KINDS, draw, read

# A feature that few sites have would fit those sites and no others.
FEWEST_ORIGINS = 4
FEWEST_ORIGINS_OF_A_TOKEN = 8
# Weights that tell of one token or pair only correct the general ones, so they are held nearer 0.
SPECIFIC = ("token ", "pair ", "joined ", "spaced ")
SPECIFIC_SCALE = 0.3
DAMPING = 0.1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    # Many short excerpts say more about single pieces than a few long ones.
    samples = [
        sample
        for folder in sorted((parser.parse_args().corpus / "train").iterdir())
        for sample in draw(folder, 4000 if folder.name in MAIN_KINDS else 1200, 30, 500)
    ]
    rows = [reading.features for reading in read(samples)]
    seen = {(name, sample.origin) for sample, row in zip(samples, rows) for name in row}
    names = sorted(
        name
        for name, origins in Counter(name for name, _ in seen).items()
        if origins >= (FEWEST_ORIGINS_OF_A_TOKEN if name.startswith("token ") else FEWEST_ORIGINS)
    )
    columns = {name: column for column, name in enumerate(names)}
    cells = [
        (times, number, columns[name])
        for number, row in enumerate(rows)
        for name, times in row.items()
        if name in columns
    ]
    values, *places = np.array(cells).T
    counts = sparse.csr_array((values, places), shape=(len(rows), len(names)), dtype=float)
    scale = np.array([SPECIFIC_SCALE if name.startswith(SPECIFIC) else 1 for name in names])

    fitted = []
    for family in FAMILIES:
        tokens = np.array([sample.tokens[family] for sample in samples])
        # The variance of an excerpt's error grows with its tokens.
        trust = 1 / np.sqrt(np.maximum(tokens, 10))
        system = sparse.diags_array(trust) @ counts @ sparse.diags_array(scale)
        solution = lsqr(system, tokens * trust, damp=DAMPING, iter_lim=1500)[0]
        fitted.append(np.rint(solution * scale * 1000).astype(int))

    print("# Made by scripts/fit_tokens/fit.py. Weights are thousandths of a token.")
    print("# feature", *FAMILIES, sep="\t")
    for row in zip(names, *fitted):
        print(*row, sep="\t")


if __name__ == "__main__":
    main()
