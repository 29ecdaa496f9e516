"""Slips put into clean spans."""

from collections.abc import Sequence

import numpy as np

from labelsieve.tasks.tokens.scheme import Scheme


def corrupt(tags: Sequence[str], scheme: Scheme, rng: np.random.Generator) -> list[str]:
    """One span is left out, added, retyped or resized, as far as the sentence allows."""
    spans, options = scheme.spans(tags), []
    free = [place for place, tag in enumerate(tags) if tag == scheme.outside]
    if free:
        start = free[rng.integers(len(free))]
        options.append([*spans, (start, start + 1, rng.choice(scheme.types).item())])
    if spans:
        start, end, name = spans.pop(rng.integers(len(spans)))
        if others := [other for other in scheme.types if other != name]:
            options.append([*spans, (start, end, rng.choice(others).item())])
        longer = [(start - 1, end)] * (start - 1 in free) + [(start, end + 1)] * (end in free)
        if ends := longer + [(start + 1, end), (start, end - 1)] * (end - start > 1):
            options.append([*spans, (*ends[rng.integers(len(ends))], name)])
        options += [spans] * (scheme.outside is not None)
    return scheme.spelled(options[rng.integers(len(options))], len(tags)) if options else [*tags]
