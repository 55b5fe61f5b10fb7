"""What each reply holds, for the OpenAPI description. Tests hold real replies to it."""

from typing import Annotated, Literal, NotRequired, TypedDict

from msgspec import Meta

Label = str | bool | int | float
Probability = Annotated[float, Meta(ge=0)]
Nats = Annotated[float | None, Meta(description="A natural logarithm; null where unbounded.")]
Offset = Annotated[int, Meta(ge=0, description="Into the text, in code points.")]
Reason = Annotated[
    Literal["no text", "not language", "missing", "ruled out"] | None,
    Meta(description='Why the label is "und".'),
]
Bounds = tuple[float | None, float | None]


class Candidate(TypedDict):
    """A class and its posterior, given that the text is in one of the candidates."""

    label: Label
    probability: Probability
    naive_probability: Probability


class Verdict(TypedDict):
    """The answer for one text. The label is "und", with probability 0, for none of the classes."""

    label: Label
    probability: Probability
    naive_probability: Annotated[Probability, Meta(description="Without the discount.")]
    typicality: Annotated[
        Probability, Meta(description="The share of the class's own texts that fit it worse.")
    ]
    share: Annotated[Probability, Meta(description="Of the words, those that go with the label.")]
    none_probability: Annotated[Probability, Meta(description="That it is in no candidate.")]
    reason: Reason
    language_name: str | None
    script: Annotated[str | None, Meta(description="ISO 15924.")]
    iso639_3: str | None
    top: NotRequired[list[Candidate]]


class Verdicts(TypedDict):
    """A verdict for each text, in order."""

    verdicts: list[Verdict]


class Token(TypedDict):
    """One token's evidence. Its share is its part of the log odds."""

    token: str
    start: Offset
    end: Offset
    table: int
    weighed: bool
    bayes_factor: float | None
    log_bayes_factor: Nats
    weight: float
    share: Nats
    running_log_odds: Nats
    probability_label: Probability | None
    probability_against: Probability | None
    none_share: Annotated[Nats, Meta(description="Its part of none_log_odds.")]


class Strong(TypedDict):
    """A token, how often it was weighed, and the sum of its shares."""

    token: str
    times: int
    share: Nats


class Explanation(TypedDict):
    """The evidence for one class against another. The shares are parts of log_odds."""

    verdict: Verdict
    correction: str
    label: Label
    against: Label
    prior_log_odds: Nats
    label_noise: Annotated[Probability, Meta(description="The fitted share of wrong labels.")]
    noise_log_odds: Annotated[Nats, Meta(description="What wrong labels add to log_odds.")]
    log_odds: Nats
    none_prior_log_odds: Nats
    none_log_odds: Annotated[Nats, Meta(description="That the text is in no candidate.")]
    discounts: list[float]
    tokens: list[Token]
    strongest_for: list[Strong]
    strongest_against: list[Strong]


class Posterior(TypedDict):
    """What one correction makes of the text. A what-if was not fitted, and is not a finding."""

    name: str
    title: str
    what_if: bool
    winner: Label
    probability: Probability
    decibans: float | None
    deciban_bounds: Bounds
    probability_bounds: Bounds
    effective_tokens: float


class Comparison(TypedDict):
    """The posterior under each correction: "naive", "model", then the others."""

    label: Label
    against: Label
    tokens: int
    independent_tokens: float | None
    none_probability: Probability
    reason: Reason
    level: float
    corrections: list[Posterior]


class Span(TypedDict):
    """A stretch of the text, and the probability that a word in it is of the label."""

    start: Offset
    end: Offset
    label: Label
    probability: Probability
    text: str


class Segmentation(TypedDict):
    """Spans that cover the text, and each label's share of its characters."""

    shares: dict[str, float]
    spans: list[Span]


class Health(TypedDict):
    """The service is answering."""

    status: Literal["ok"]
    version: str


class ModelSummary(TypedDict):
    """The classes that the model may answer, their prior, and the limits on a request."""

    classes: list[Label]
    prior: list[Probability]
    names: dict[str, str]
    limits: dict[str, int]


class Error(TypedDict):
    """Why the request was not answered."""

    error: str
