"""Trains the scorer's network. crates/reader/src/network.rs explains it, and must compute the same."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from pages import Array, Page
from torch import Tensor, nn

STATE, MESSAGE, GROUP, EMBEDDING = 48, 16, 24, 12
ROUNDS = 2
ANCESTORS, WINDOW = 12, 8
# A word or a name is known only if so many sites have it, so that none stands for one site.
WORD_SITES, NAME_SITES = 120, 24

# More passes than these learn the pages by heart.
EPOCHS = 6
BATCH = 8
RATE = 6e-3
DROPOUT, TOKEN_DROPOUT = 0.1, 0.3
# So often a page is shown without its words, or its names: many are not in English.
BAG_DROPOUT = 0.2

# The inputs that are indices of blocks or of groups, and must be shifted when pages are joined.
OF_BLOCKS = [
    "start",
    "end",
    "like",
    "heading",
    "previous",
    "next",
    "from",
    "until",
    "word_owner",
    "name_owner",
]
OF_GROUPS = ["group", "root", "descendant", "ancestor", "group_name_owner"]

Inputs = dict[str, Any]


def vocabulary(pages: list[Page], bags: Callable[[Page], list[list[int]]], least: int) -> list[int]:
    by_site: dict[str, set[int]] = defaultdict(set)
    for page in pages:
        by_site[page.site].update(key for bag in bags(page) for key in bag)
    sites = Counter(key for keys in by_site.values() for key in keys)
    return sorted(key for key, count in sites.items() if count >= least)


def compress(values: Array) -> Array:
    values = np.array(values, np.float32)
    return np.sign(values) * np.log1p(np.abs(values))


def known_tokens(bags: list[list[int]], known: dict[int, int]) -> Array:
    """The known tokens of all bags, each once, and the bag that each belongs to."""
    pairs = [(known[key], at) for at, bag in enumerate(bags) for key in set(bag) if key in known]
    return np.array(pairs, np.int64).reshape(-1, 2).T


def joined(pages: list[Inputs]) -> Inputs:
    blocks = np.cumsum([0] + [len(page["rows"]) for page in pages])
    groups = np.cumsum([0] + [len(page["start"]) for page in pages])
    shifts = {"page": np.arange(len(pages))}
    shifts |= dict.fromkeys(OF_BLOCKS, blocks) | dict.fromkeys(OF_GROUPS, groups)

    def join(name: str) -> Tensor:
        by = shifts.get(name, [0] * len(pages))
        return torch.from_numpy(np.concatenate([it[name] + n for it, n in zip(pages, by)]))

    return {name: join(name) for name in pages[0]}


def sums(values: Tensor, owners: Tensor, count: int) -> Tensor:
    return torch.zeros(count, values.shape[1]).index_add_(0, owners, values)


def rows(values: Tensor, indices: Tensor) -> Tensor:
    return values.index_select(0, indices)


class Round(nn.Module):  # type: ignore[misc]
    def __init__(self, group_features: int) -> None:
        super().__init__()
        self.message = nn.Linear(STATE, MESSAGE)
        self.group = nn.Linear(group_features + EMBEDDING + 3 * MESSAGE, GROUP)
        self.update = nn.Linear(STATE + 3 * GROUP + 6 * MESSAGE, STATE)

    def forward(self, state: Tensor, group_inputs: Tensor, page: Inputs) -> Tensor:
        message, weight = torch.tanh(self.message(state)), (page["words"][:, None] + 1).sqrt()
        weighted = torch.cat([message * weight, weight], 1)
        before = torch.cat([torch.zeros(1, MESSAGE + 1), weighted.cumsum(0)])

        def mean(start: Tensor, end: Tensor, padding: float) -> Tensor:
            total = rows(before, end) - rows(before, start)
            return total[:, :-1] / (total[:, -1:] + padding)

        start, at = page["start"], torch.arange(len(state))
        edges = [rows(message, start), rows(message, page["previous"][start])]
        inside = mean(start, page["end"], 0)
        groups = torch.relu(self.group(torch.cat([group_inputs, inside, *edges], 1)))
        above = rows(groups, page["ancestor"])
        near = sums(above * page["nearness"][:, None], page["descendant"], len(groups))
        wide = sums(above, page["descendant"], len(groups)) / 4
        like = rows(sums(weighted, page["like"], len(state)), page["like"])
        heard = [
            state,
            rows(torch.cat([near, wide], 1), page["group"]),
            rows(groups, page["root"]),
            *(rows(message, page[name]) for name in ("previous", "next", "heading")),
            like[:, :-1] / like[:, -1:],
            mean(page["from"], at, 1),
            mean(at + 1, page["until"], 1),
        ]
        return torch.relu(self.update(torch.cat(heard, 1)))


class Network(nn.Module):  # type: ignore[misc]
    def __init__(self, features: int, group_features: int, words: int, names: int) -> None:
        super().__init__()
        self.words = nn.Parameter(torch.randn(words, EMBEDDING) * 0.05)
        self.names = nn.Parameter(torch.randn(names, EMBEDDING) * 0.05)
        self.first = nn.Linear(features + 2 * EMBEDDING, STATE)
        self.rounds = nn.ModuleList(Round(group_features) for _ in range(ROUNDS))
        self.last = nn.Linear(STATE, 1)
        self.dropout = nn.Dropout(DROPOUT)

    def bag(self, table: Tensor, tokens: Tensor, owners: Tensor, shown: Tensor) -> Tensor:
        if self.training:
            kept = (torch.rand(len(tokens)) > TOKEN_DROPOUT) & shown[owners]
            tokens, owners = tokens[kept], owners[kept]
        counts = torch.bincount(owners, minlength=len(shown))[:, None]
        return sums(rows(table, tokens), owners, len(shown)) / (counts + 1).sqrt()

    def forward(self, page: Inputs) -> Tensor:
        has_words, has_names = (torch.rand(2, BATCH) > BAG_DROPOUT)[:, page["page"]]
        words = self.bag(self.words, page["word"], page["word_owner"], has_words)
        names = self.bag(self.names, page["name"], page["name_owner"], has_names)
        group_names = self.bag(
            self.names, page["group_name"], page["group_name_owner"], has_names[page["start"]]
        )
        group_inputs = torch.cat([page["group_rows"], group_names], 1)
        state = torch.relu(self.first(torch.cat([self.dropout(page["rows"]), words, names], 1)))
        for one in self.rounds:
            state = state + self.dropout(one(state, group_inputs, page))
        return self.last(state)[:, 0]


class FittedNetwork:
    def __init__(self, pages: list[Page]) -> None:
        torch.manual_seed(0)
        torch.set_num_threads(1)
        words = vocabulary(pages, lambda page: page.features["word_keys"], WORD_SITES)
        self.words = {key: at for at, key in enumerate(words)}
        self.names = {key: at for at, key in enumerate(vocabulary(pages, Page.names, NAME_SITES))}
        blocks = compress(np.concatenate([page.rows[::3] for page in pages]))
        groups = compress([row for page in pages for row in page.features["group_rows"][::3]])
        self.scales = [
            (it.mean(0).round(3), (it.std(0) + 0.05).round(3)) for it in (blocks, groups)
        ]
        self.network = Network(blocks.shape[1], groups.shape[1], len(self.words), len(self.names))
        self.train([self.inputs(page) for page in pages])

    def inputs(self, page: Page) -> Inputs:
        features, tree, count = page.features, page.features["groups"], len(page.labels)
        groups, at = tree["all"], np.arange(count)
        lines = [[0]]
        for own, group in enumerate(groups[1:], 1):
            lines.append([own, *lines[group["parent"]]][:ANCESTORS])
        inputs = {
            "labels": page.labels,
            "weights": page.weights(),
            "words": page.words,
            "page": 0 * at,
            "root": 0 * at,
            "start": np.array([group["blocks"]["start"] for group in groups]),
            "end": np.array([group["blocks"]["end"] for group in groups]),
            "group": np.array(tree["of_block"]),
            "descendant": np.array([line[0] for line in lines for _ in line]),
            "ancestor": np.concatenate(lines),
            "nearness": np.float32([0.5 ** (n + 1) for line in lines for n in range(len(line))]),
            "like": np.array(features["first_like"]),
            "heading": np.array(features["headings"]),
            "previous": np.maximum(at - 1, 0),
            "next": np.minimum(at + 1, count - 1),
            "from": np.maximum(at - WINDOW, 0),
            "until": np.minimum(at + 1 + WINDOW, count),
        }
        tables = {"rows": page.rows, "group_rows": features["group_rows"]}
        for (name, table), (mean, deviation) in zip(tables.items(), self.scales):
            inputs[name] = (compress(table) - mean) / deviation
        for name, bags, known in (
            ("word", features["word_keys"], self.words),
            ("name", tree["block_names"], self.names),
            ("group_name", [group["names"] for group in groups], self.names),
        ):
            inputs[name], inputs[f"{name}_owner"] = known_tokens(bags, known)
        return inputs

    def train(self, pages: list[Inputs]) -> None:
        weights, starts = list(self.network.parameters()), range(0, len(pages), BATCH)
        optimizer = torch.optim.AdamW(weights, RATE, weight_decay=0.1)
        steps, dice = EPOCHS * len(starts), random.Random(0)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min(10 * (step + 1), (steps - step) / 0.9) / steps
        )
        for _ in range(EPOCHS):
            dice.shuffle(pages)
            for start in starts:
                batch = joined(pages[start : start + BATCH])
                loss = nn.functional.binary_cross_entropy_with_logits(
                    self.network(batch), batch["labels"], batch["weights"], reduction="sum"
                )
                optimizer.zero_grad()
                (loss / BATCH).backward()
                nn.utils.clip_grad_norm_(weights, 1.0)
                optimizer.step()
                schedule.step()
        self.network.eval()

    def score(self, page: Page) -> Array:
        with torch.no_grad():
            return torch.sigmoid(self.network(joined([self.inputs(page)]))).numpy()

    def as_json(self) -> dict[str, Any]:
        """As `Network` in crates/reader/src/network.rs has it."""

        def short(values: Any) -> list[float]:
            return [round(value, 3) for value in values.flatten().tolist()]

        def matrix(values: Tensor) -> dict[str, Any]:
            return {"v": 1, "dim": list(values.shape), "data": short(values)}

        def layer(linear: nn.Linear) -> dict[str, Any]:
            return {"weights": matrix(linear.weight.T), "bias": matrix(linear.bias[None])}

        network = self.network
        blocks, groups = ([*zip(short(mean), short(spread))] for mean, spread in self.scales)
        return {
            "scales": blocks,
            "group_scales": groups,
            "words": {"keys": list(self.words), "vectors": matrix(network.words)},
            "names": {"keys": list(self.names), "vectors": matrix(network.names)},
            "first": layer(network.first),
            "rounds": [
                {name: layer(linear) for name, linear in one.named_children()}
                for one in network.rounds
            ],
            "last": layer(network.last),
        }
