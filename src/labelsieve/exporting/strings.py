"""Strings in a graph. ONNX changes case only through a locale, which a server may lack."""

from collections.abc import Callable, Mapping
from functools import cache

from labelsieve.exporting.graph import Graph

CHARACTERS = range(0x20000)  # Unicode's first two planes; no later character has a case


def split(graph: Graph, strings: str, pattern: str = "", padding: str = " ") -> str:
    """A row of the matches of `pattern` for each string; without one, of its characters."""
    rule = {"tokenexp": pattern} if pattern else {"separators": [""]}
    return graph.op(
        "com.microsoft.Tokenizer", strings, mark=0, mincharnum=1, pad_value=padding, **rule
    )


def never_empty(graph: Graph, strings: str) -> str:
    """With a last string to drop afterwards, since `split` fails on none."""
    return graph.join(strings, graph.text([""]))


def joined(graph: Graph, pieces: str, most: int) -> str:
    """The last axis as one string, by joining neighbours. It holds from one to `most` pieces."""
    blank = graph.op("Expand", graph.text(""), graph.op("Shape", graph.part(pieces, 0, 1)))
    for _ in range((most - 1).bit_length()):
        odd = graph.part(graph.join(pieces, blank), 1, step=2)
        pieces = graph.op("StringConcat", graph.part(pieces, 0, step=2), odd)
    return pieces


def translated(graph: Graph, letters: str, table: Mapping[str, str]) -> str:
    new = graph.look_up(letters, table, "")
    return graph.op("Where", equals(graph, new, ""), letters, new)


def equals(graph: Graph, strings: str, text: str) -> str:
    return graph.op("Equal", strings, graph.text(text))


def concatenated(graph: Graph, first: str, *others: str) -> str:
    for other in others:
        first = graph.op("StringConcat", first, other)
    return first


@cache
def changed_by(change: Callable[[str], str]) -> dict[str, str]:
    """The characters that it alters, and any white space as a space."""
    pairs = ((one, " " if one.isspace() else change(one)) for one in map(chr, CHARACTERS))
    return {old: new for old, new in pairs if new != old}
