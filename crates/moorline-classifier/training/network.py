"""The network of src/network.rs in floating point, and its export as integers."""

import torch
from features import MODEL
from torch import Tensor, nn
from torch.nn import functional

EMBEDDING, NEAR, WIDE, HIDDEN, FLAGS = 48, 80, 64, 64, 64
WEIGHT_SCALE, ACTIVATION_SCALE, EMBEDDING_SCALE = 512, 64, 32
MAX_INTEGER = 2047


class Network(nn.Module):
    """A word's embedding is a projection of its pretrained vector, plus a correction if the word is common."""

    def __init__(self, vectors: Tensor, common_words: Tensor) -> None:
        super().__init__()
        self.vectors = vectors
        self.correction_rows = torch.zeros(len(vectors), dtype=torch.long)
        self.correction_rows[common_words] = torch.arange(1, len(common_words) + 1)
        self.projection = nn.Linear(vectors.shape[1], EMBEDDING, bias=False)
        self.corrections = nn.Embedding.from_pretrained(
            torch.zeros(len(common_words) + 1, EMBEDDING), freeze=False, padding_idx=0
        )
        self.flags = nn.Parameter(0.7 * torch.randn(FLAGS, EMBEDDING))
        self.near = nn.Linear(3 * EMBEDDING, NEAR)
        self.wide = nn.Linear(3 * NEAR, WIDE)
        self.hidden = nn.Linear(NEAR + WIDE, HIDDEN)
        self.output = nn.Linear(HIDDEN, 1)

    def embed(self, rows: Tensor) -> Tensor:
        limit = 127 / EMBEDDING_SCALE
        return (self.projection(self.vectors[rows]) + self.corrections(self.correction_rows[rows])).clamp(-limit, limit)

    def summarize(self, rows: Tensor, flags: Tensor, lengths: Tensor) -> Tensor:
        """A summary of each sentence. `rows` and `flags` hold the tokens of all of them, end to end."""
        sentence = torch.repeat_interleave(lengths)
        words, word_places = rows.unique(return_inverse=True)
        kinds, kind_places = flags.unique(return_inverse=True)
        bits = (kinds[:, None] >> torch.arange(FLAGS)) & 1
        embedded = functional.embedding(word_places, self.embed(words))
        embedded = embedded + functional.embedding(kind_places, bits.float() @ self.flags)
        near = activate(self.near(with_neighbours(embedded, sentence, 1)))
        wide = activate(self.wide(with_neighbours(near, sentence, 2)))
        return torch.segment_reduce(torch.cat([near, wide], dim=1), "max", lengths=lengths)

    def score(self, summaries: Tensor) -> Tensor:
        summaries = functional.dropout(summaries, 0.15, self.training)
        return self.output(activate(self.hidden(summaries))).squeeze(1)

    @torch.no_grad()
    def export(self) -> None:
        embeddings = self.embed(torch.arange(len(self.vectors))) * EMBEDDING_SCALE
        (MODEL / "embeddings.bin").write_bytes(embeddings.round().to(torch.int8).numpy().tobytes())
        parts = [self.flags * ACTIVATION_SCALE]
        for layer in [self.near, self.wide, self.hidden, self.output]:
            parts += [layer.weight * WEIGHT_SCALE, layer.bias * ACTIVATION_SCALE]
        numbers = torch.cat([part.flatten() for part in parts]).round()
        if numbers.abs().max() > MAX_INTEGER:
            raise ValueError("a weight is so large that the integer network could overflow")
        (MODEL / "layers.bin").write_bytes(numbers.numpy().astype("<i2").tobytes())


def activate(sums: Tensor) -> Tensor:
    return functional.hardtanh(sums, 0, MAX_INTEGER / ACTIVATION_SCALE)


def with_neighbours(rows: Tensor, sentence: Tensor, distance: int) -> Tensor:
    """Each row between the rows `distance` before and after it, or zeros where its sentence has none."""
    before = rows.roll(distance, 0) * (sentence.roll(distance) == sentence)[:, None]
    after = rows.roll(-distance, 0) * (sentence.roll(-distance) == sentence)[:, None]
    return torch.cat([before, rows, after], dim=1)
