import json
import random

import numpy as np
import pytest

#: Words that mean much the same share a direction. The last is what a piece adds to a word.
TOPICS = {
    "pets": "cat dog hamster rabbit kitten puppy parrot",
    "food": "bread soup cheese rice pasta salad butter",
    None: "the a my is was very here ##s",
}


@pytest.fixture(scope="session")
def write_vectors():
    """A function that writes a tiny model to a folder, in one of the layouts."""
    save_file = pytest.importorskip("safetensors.numpy").save_file
    pytest.importorskip("tokenizers")
    words = ["[UNK]", *" ".join(TOPICS.values()).split()]
    matrix = np.random.default_rng(0).normal(0, 0.1, (len(words), 6)).astype(np.float32)
    matrix[1:8, 0] += 1
    matrix[8:15, 1] += 1
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    tokenizer = {
        "version": "1.0",
        "added_tokens": [{"id": 0, "content": "[UNK]", "special": True, **flags}],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {word: place for place, word in enumerate(words)},
        },
    }
    layouts = {
        "model2vec": ("", {"embeddings": matrix}),
        "mapped": (
            "",
            {
                "embeddings": matrix[::-1] / 2,
                "mapping": np.arange(len(words))[::-1].copy(),
                "weights": np.full(len(words), 2.0),
            },
        ),
        "transformer": (
            "",
            {
                "embeddings.position_embeddings.weight": matrix * 0,
                "embeddings.word_embeddings.weight": matrix,
            },
        ),
        "static": ("0_StaticEmbedding", {"embedding.weight": matrix}),
    }

    def write(folder, layout="model2vec"):
        module, tensors = layouts[layout]
        (folder / module).mkdir(parents=True)
        if layout in ("transformer", "static"):
            (folder / "modules.json").write_text(json.dumps([{"idx": 0, "path": module}]))
        (folder / module / "tokenizer.json").write_text(json.dumps(tokenizer))
        save_file(tensors, folder / module / "model.safetensors")
        return folder

    return write


@pytest.fixture
def vectors(write_vectors, tmp_path):
    return write_vectors(tmp_path / "vectors")


@pytest.fixture(scope="session")
def few():
    """Texts that use only the first four words of each topic, and their labels."""
    frames = ["the {} is here", "my {} was very", "a {}s"]
    pairs = [
        (frame.format(word), topic)
        for topic in ("pets", "food")
        for word in TOPICS[topic].split()[:4]
        for frame in frames
    ]
    return [text for text, _ in pairs], [topic for _, topic in pairs]


@pytest.fixture(scope="session")
def draw():
    """A function that draws a text for each list of topics. A topic is 150 made-up words."""
    letters = random.Random(0)
    words = {
        topic: ["".join(letters.choices("bcdfgklmnprstaeiou", k=7)) for _ in range(150)]
        for topic in ("a", "b", "c", "filler")
    }

    def texts(topics, seed=0, each=6):
        chance = random.Random(seed)
        return [
            " ".join(w for topic in [*own, "filler"] for w in chance.choices(words[topic], k=each))
            for own in topics
        ]

    return texts
