"""Chooses the model's words, and gets a first embedding for each from a pretrained multilingual model.

Words of like meaning, in any language, start out close together. That is how the model reads words that
are in none of its examples.
"""

import re
from collections import Counter

import torch
from features import MODEL, Request, ask
from transformers import AutoModel, AutoTokenizer

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
# As in src/vocabulary.rs and src/tokenizer.rs.
WORD_BYTES = 16
PUNCTUATION = ",:;!?<>()[]{}|&#="
# The number of words that each script takes from the multilingual model's vocabulary, commonest first.
QUOTAS = {
    r"▁[a-zà-ÿ]{2,}": 26_000,
    r"▁[\u0430-\u044f\u0451]+": 6_000,
    r"[\u3040-\u9fff]{1,4}": 9_000,
    r"▁[\uac00-\ud7a3]+": 1_500,
    r"▁[\u0621-\u064a]{2,}": 1_000,
}
DIMENSIONS = 160
# How often a word of the training texts must occur to be chosen.
MIN_COUNT = 3


def candidates(texts: list[str]) -> list[str]:
    """Words as people spell them. Of two that the screen spells alike, the earlier is kept."""
    english = AutoTokenizer.from_pretrained(ENGLISH).get_vocab()
    words = [word for word in sorted(english, key=english.get) if re.fullmatch("[a-z]+", word)]
    counts = Counter(word for text in texts for word in re.findall(r"[^\W\d_\u3040-\u9fff]{2,}", text.lower()))
    words += [word for word, count in counts.most_common() if count >= MIN_COUNT]
    words += re.findall(r"[^\W_]+", (MODEL / "concepts.txt").read_text())
    multilingual = AutoTokenizer.from_pretrained(MULTILINGUAL).get_vocab()
    pieces = sorted(multilingual, key=multilingual.get)
    for pattern, quota in QUOTAS.items():
        words += [piece.lstrip("▁") for piece in pieces if re.fullmatch(pattern, piece)][:quota]
    return words


def embed(words: list[str]) -> torch.Tensor:
    """The pretrained model's embedding of each word by itself."""
    tokenizer = AutoTokenizer.from_pretrained(MULTILINGUAL)
    model = AutoModel.from_pretrained(MULTILINGUAL).eval()
    pieces = tokenizer(words)["input_ids"]
    vectors = torch.zeros(len(words), model.config.hidden_size)
    with torch.no_grad():
        for length in {len(ids) for ids in pieces}:
            rows = torch.tensor([row for row, ids in enumerate(pieces) if len(ids) == length])
            for batch in rows.split(512):
                states = model(torch.tensor([pieces[row] for row in batch.tolist()])).last_hidden_state
                vectors[batch] = states.mean(dim=1)
    return vectors


def principal_components(vectors: torch.Tensor) -> torch.Tensor:
    vectors = torch.nn.functional.normalize(vectors - vectors.mean(dim=0))
    spread, axes = torch.linalg.eigh(vectors.T @ vectors)
    # Half-way whitening keeps the first few components from drowning the rest.
    reduced = vectors @ axes[:, -DIMENSIONS:] / spread[-DIMENSIONS:] ** 0.25
    return reduced / reduced.std()


def build(texts: list[str]) -> tuple[bytes, torch.Tensor]:
    """The content of `words.bin`, and a vector for each of its words. `texts` adds the field's own words."""
    spelled = candidates(texts)
    chosen = {b"": ""} | {mark.encode(): mark for mark in PUNCTUATION}
    for word, parts in zip(spelled, ask("words", [Request(spelled)])[0], strict=True):
        if len(parts) == 1:
            chosen.setdefault(parts[0].encode()[:WORD_BYTES], word)
    keys = sorted(chosen)
    vectors = principal_components(embed([chosen[key] for key in keys]))
    vectors[0] = 0
    return b"".join(key.ljust(WORD_BYTES, b"\0") for key in keys), vectors
