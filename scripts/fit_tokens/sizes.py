"""Fits the table that sizes text in session files, and prints it as sizes.tsv.

A byte's cost depends on its class and on those of the two bytes before it. The table is fitted on
CORPUS/train; its errors on CORPUS/test go to stderr.
"""

# mypy: disable-error-code="import-untyped, import-not-found"

import argparse
import json
import string
import sys
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

# isort: split
from samples import Sample, draw, read

# In the order of `TOKENIZERS` in crates/usage/src/sessions/size/text.rs.
TOKENIZERS = ("claude", "claude-4.6", "o200k")
# A byte belongs to the last class that names it, or else to class 0: other punctuation.
CLASSES = (
    string.ascii_lowercase.encode(),
    b"aeiou",
    # These two also end the JSON escapes of a line break and a tab.
    b"n",
    b"t",
    string.ascii_uppercase.encode(),
    string.digits.encode(),
    b" ",
    b"\\",
    # The marks that rules are drawn with.
    b"-=*#~",
    # UTF-8: later bytes, those of box drawings, then the first bytes of Latin letters, of other
    # alphabets, of symbols, and of Chinese, Japanese, Korean and emoji.
    bytes(range(0x80, 0xC0)),
    b"\x94\x95",
    bytes(range(0xC0, 0xCE)),
    bytes(range(0xCE, 0xE1)),
    b"\xe1\xe2",
    bytes(range(0xE3, 0x100)),
)
CLASS_OF = np.array(
    [max([0] + [n for n, named in enumerate(CLASSES, 1) if byte in named]) for byte in range(256)]
)
TRIPLES = 16**3
DAMPING = 2


def triples(samples: list[Sample]) -> Any:
    """How often each triple of classes occurs in each text, as a session file stores it."""
    rows = []
    for sample in samples:
        stored = json.dumps(sample.text, ensure_ascii=False)[1:-1].encode()
        classes = np.concatenate([[0, 0], CLASS_OF[list(stored)]])
        indices = classes[:-2] * 256 + classes[1:-1] * 16 + classes[2:]
        rows.append(sparse.csr_array([np.bincount(indices, minlength=TRIPLES)], dtype=float))
    return sparse.vstack(rows)


def counts(samples: list[Sample], tokenizer: str) -> Any:
    if tokenizer == "o200k":
        return np.array([reading.tokens for reading in read(samples, tokenizer)])
    return np.array([sample.tokens[tokenizer] for sample in samples])


def fit(found: Any, tokens: Any) -> Any:
    """Hundredths of a token for each triple.

    A cost is the sum of a weight for the last byte, one for the last two and one for all three.
    Damping keeps the weights of rare triples near 0, so these cost what their ending does.
    """
    endings = [np.eye(size)[np.arange(TRIPLES) % size] for size in (16, 16**2, 16**3)]
    parts = sparse.hstack([sparse.csr_array(ending) for ending in endings])
    # The variance of an excerpt's error grows with its tokens.
    trust = 1 / np.sqrt(np.maximum(tokens, 10))
    system = sparse.diags_array(trust) @ found @ parts
    weights = lsqr(system, tokens * trust, damp=DAMPING, iter_lim=500)[0]
    return np.rint(parts @ weights * 100).astype(int)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    corpus = parser.parse_args().corpus
    kinds = sorted((corpus / "train").iterdir())
    train = [sample for folder in kinds for sample in draw(folder, 1500, 40, 1000)]
    found = triples(train)
    costs = [fit(found, counts(train, tokenizer)) for tokenizer in TOKENIZERS]

    print("# Made by scripts/fit_tokens/sizes.py. First the class of each byte, as a hex digit.")
    print("# Then a line for each pair of classes, with the cost of a byte of each class after")
    print("# them, in hundredths of a token for", "/".join(TOKENIZERS) + ".")
    print("".join(f"{number:x}" for number in CLASS_OF))
    for row in np.array(costs).T.reshape(16**2, 16, len(TOKENIZERS)):
        print(*("/".join(map(str, cell)) for cell in row), sep="\t")

    for folder in sorted((corpus / "test").iterdir()):
        test = draw(folder, 100, 300, 4000)
        errors = []
        for tokenizer, table in zip(TOKENIZERS, costs):
            true = counts(test, tokenizer)
            error = abs(triples(test) @ table / 100 - true).sum() / true.sum()
            errors.append(f"{tokenizer} {error:5.1%}")
        print(f"{folder.name:16}", *errors, sep="  ", file=sys.stderr)


if __name__ == "__main__":
    main()
