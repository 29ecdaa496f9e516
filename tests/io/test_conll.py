import pytest

from labelsieve import InputError
from labelsieve.io.conll import Conll
from labelsieve.io.copying import write_like
from labelsieve.io.reading import read_table

WORDS, TAGS = (
    [["#go", "Ada", "Byron"], ["#", '"', "Oslo"]],
    [["O", "B-P", "I-P"], ["O", "O", "B-L"]],
)
LINES = {
    "a.conll": "{word} {tag}",
    "a.txt": "{word}\t{tag}",
    "a.tsv": "{word}\t{tag} ",
    "eng.train": "{word}   NN I-NP  {tag}",
    "a.bio": "{tag}\t{word}",
    "a.iob2": "{place}\t{word}\t{tag}\t-\tann",
    "a.conllu": "{place}\t{word}\t_\t{tag}\t_\t_\t0\troot\t_\t_",
}


def text(line, rows=(0, 1), tags=TAGS):
    def sentence(row):
        cells = enumerate(zip(WORDS[row], tags[row], strict=True), 1)
        lines = [line.format(place=place, word=word, tag=tag) for place, (word, tag) in cells]
        return "\n".join([f"# sent_id = {row}", *lines, "\t\n"])

    return "-DOCSTART- -X- O O\n\n" + "".join(map(sentence, rows))


def read(path):
    return read_table(path, layouts=[Conll()])


@pytest.mark.parametrize("name", LINES)
@pytest.mark.parametrize(("end", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig")])
def test_a_copy_differs_in_the_decided_tags_alone(name, end, encoding, tmp_path):
    def saved(*rest):
        return text(LINES[name], *rest).replace("\n", end).encode(encoding)

    (path := tmp_path / name).write_bytes(saved())
    table, out = read(path), tmp_path / f"new-{name}"
    assert table.frame["tokens"].tolist() == WORDS and table.frame["label"].tolist() == TAGS
    write_like(table, out, {"label": {}})
    assert out.read_bytes() == path.read_bytes()
    write_like(table, out, {"label": {1: ["B-P", "O", "O"]}}, drop=[0])
    assert out.read_bytes() == saved([1], [None, ["B-P", "O", "O"]])


def test_a_missing_tag_shortens_its_row_and_can_be_filled_in(tmp_path):
    (path := tmp_path / "a.conll").write_text("Ada B-P\nran\n\nNew York B-L\n. O")
    table = read(path)
    assert table.frame["label"].tolist() == [["B-P"], ["B-L", "O"]]
    write_like(table, tmp_path / "b.conll", {"label": {0: ["B-P", "O"], 1: ["O", "O"]}})
    assert (tmp_path / "b.conll").read_text() == "Ada B-P\nran O\n\nNew York O\n. O"


def test_conllu_has_parts_of_speech_and_lines_that_are_no_words(tmp_path):
    words = [("1-2", "del", "_"), (1, "de", "ADP"), (2, "el", "DET"), (2.1, "es", "AUX")]
    lines = [f"{place}\t{word}\t_\t{tag}" + "\t_" * 6 for place, word, tag in words]
    (path := tmp_path / "a.conllu").write_text("\n".join(lines))
    assert read(path).frame.loc[0, ["tokens", "label"]].tolist() == [["de", "el"], ["ADP", "DET"]]


def test_tables_and_conll_are_not_taken_for_each_other(tmp_path, command):
    (path := tmp_path / "a.tsv").write_text("text\ttags\nAda ran\tB-P O\nOslo\tB-L\n")
    assert read(path).format == "tsv"
    for name in ("a.conll", "a.txt"):
        (tmp_path / name).write_text(text("{word} {tag}", (0, 1, 0)))
        assert "--task tokens" in command("audit", name, "--out", "audit", status=2)


def test_a_tag_with_a_space_cannot_shift_the_columns(tmp_path):
    (path := tmp_path / "a.conll").write_text("Ada B-P\nran O\n")
    with pytest.raises(InputError, match="cannot be one column"):
        write_like(read(path), tmp_path / "b.conll", {"label": {0: ["B-first name", "O"]}})
