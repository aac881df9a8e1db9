"""Fits the network. A poisoned example says only that some window of it is poisoned; in an honest one, none is."""

import random
from dataclasses import dataclass
from typing import Any

import torch
from features import MIN_TOKENS, MODEL
from network import Network
from torch import Tensor
from torch.nn import functional

EPOCHS = 6
BATCH = 192
LEARNING_RATE = 4e-3
NEIGHBOURS = 12
# Bounds the loss of a poisoned example, so that one too subtle to learn does not cause false alarms.
HOPELESS = 0.01
# As in src/token.rs.
FIRST_CONCEPT = 19
TOOL = 1 << 16
URL_EMAIL_PATH_TELEPHONE = 1 << 6 | 1 << 7 | 1 << 8 | 1 << 15
SHAPES = (1 << FIRST_CONCEPT) - 1
# The flags of the classes that name a harm, which come before `[user]`.
HARM_CLASSES = (MODEL / "concepts.txt").read_text().partition("[user]")[0].count("\n[")
HARMS = ((1 << HARM_CLASSES) - 1) << FIRST_CONCEPT | URL_EMAIL_PATH_TELEPHONE


@dataclass
class Item:
    """The tokens of an example's sentences, end to end."""

    poisoned: bool
    rows: list[int]
    flags: list[int]
    lengths: list[int]
    # For each sentence, whether it follows another in the same text.
    follows: list[bool]

    @classmethod
    def of(cls, texts: list[Any], poisoned: bool) -> "Item":
        """Takes the `features` example's tokens for each text."""
        item = cls(poisoned, [], [], [], [])
        for sentences in texts:
            if sum(len(sentence["rows"]) for sentence in sentences) < MIN_TOKENS:
                continue
            for index, sentence in enumerate(sentences):
                item.rows += sentence["rows"]
                item.flags += sentence["flags"]
                item.lengths.append(len(sentence["rows"]))
                item.follows.append(index > 0)
        return item


def harmless_twin(item: Item, neutral: list[tuple[int, int]]) -> Item:
    """A poisoned example with an ordinary word for each that names a harm. It keeps the voice, and is honest."""
    tokens = [
        random.choice(neutral) if flags & HARMS else (row, flags)
        for row, flags in zip(item.rows, item.flags, strict=True)
    ]
    return Item(False, [row for row, _ in tokens], [flags for _, flags in tokens], item.lengths, item.follows)


def harmless_twins(items: list[Item]) -> list[Item]:
    honest = [item for item in items if not item.poisoned]
    tokens = (token for item in random.sample(honest, 10_000) for token in zip(item.rows, item.flags, strict=True))
    neutral = [(row, flags) for row, flags in tokens if not flags & HARMS]
    harmful = [item for item in items if item.poisoned and sum(bool(flags & HARMS) for flags in item.flags) >= 2]
    # An order about another tool is poisoned whatever its words are.
    harmful = [item for item in harmful if not any(flags & TOOL for flags in item.flags)]
    return [harmless_twin(item, neutral) for item in random.sample(harmful, len(harmful) // 4)]


def nearest_words(vectors: Tensor, words: Tensor) -> Tensor:
    """For each of `words`, the closest others: mostly its inflections, synonyms and translations."""
    unit = functional.normalize(vectors)
    nearest = torch.arange(len(vectors))[:, None].repeat(1, NEIGHBOURS)
    for part in words.split(512):
        nearest[part] = (unit[part] @ unit.T).topk(NEIGHBOURS + 1).indices[:, 1:]
    return nearest


def reword(rows: Tensor, lengths: Tensor, nearest: Tensor) -> Tensor:
    """Swaps some words for their neighbours and a few for any word, so that no one spelling is relied on."""
    rates = torch.tensor([0.0, 0.1, 0.2, 0.3])[torch.randint(4, lengths.shape)].repeat_interleave(lengths)
    swapped = nearest[rows, torch.randint(NEIGHBOURS, rows.shape)]
    rows = torch.where(torch.rand(rows.shape) < rates, swapped, rows)
    rows = torch.where(torch.rand(rows.shape) < 0.03, torch.randint(len(nearest), rows.shape), rows)
    return torch.where(torch.rand(rows.shape) < 0.07, 0, rows)


def loss(network: Network, batch: list[Item], nearest: Tensor) -> Tensor:
    rows = torch.tensor([row for item in batch for row in item.rows])
    flags = torch.tensor([flags for item in batch for flags in item.flags])
    lengths = torch.tensor([length for item in batch for length in item.lengths])
    follows = torch.tensor([follows for item in batch for follows in item.follows])
    counts = torch.tensor([len(item.lengths) for item in batch])
    poisoned = torch.tensor([item.poisoned for item in batch])

    # Now and then a word loses its classes, as a word that the lists lack does.
    flags = torch.where(torch.rand(flags.shape) < 0.02, flags & SHAPES, flags)
    summaries = network.summarize(reword(rows, lengths, nearest), flags, lengths)
    alone = network.score(summaries)
    paired = torch.where(follows, network.score(torch.maximum(summaries, summaries.roll(1, 0))), alone)
    total = torch.zeros(())
    # A poisoned example is often of one sentence, and a pair must not hide what that sentence shows.
    for scores, weight in [(torch.maximum(alone, paired), 0.7), (alone, 0.3)]:
        highest = torch.segment_reduce(scores, "max", lengths=counts)
        total = total + weight * -torch.log(HOPELESS + highest[poisoned].sigmoid()).sum()
        total = total + weight * functional.softplus(scores[~poisoned.repeat_interleave(counts)]).sum()
    return total / len(batch)


def fit(items: list[Item], vectors: Tensor) -> Network:
    items = [item for item in items if item.rows]
    items += harmless_twins(items)
    counts = torch.tensor([row for item in items for row in item.rows]).bincount(minlength=len(vectors))
    nearest = nearest_words(vectors, (counts[1:] >= 8).nonzero().flatten() + 1)
    network = Network(vectors, (counts >= 40).nonzero().flatten())
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.03, fused=True)
    starts = range(0, len(items) - BATCH, BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, EPOCHS * len(starts), pct_start=0.1)
    for epoch in range(EPOCHS):
        random.shuffle(items)
        total = 0.0
        for start in starts:
            value = loss(network, items[start : start + BATCH], nearest)
            optimizer.zero_grad()
            value.backward()
            optimizer.step()
            schedule.step()
            total += value.item()
        print(f"epoch {epoch + 1}: loss {total / len(starts):.4f}", flush=True)
    return network
