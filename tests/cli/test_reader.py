import gzip
import json
import lzma
import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from deciban.cli import sources
from deciban.cli.batch import cells
from deciban.cli.reader import read
from deciban.cli.sources import Reading

CLEAN = 'id,text,label\n007,"Hello, you",NA\n2,¿Dónde está?,no\n'
ROWS = [("Hello, you", "NA"), ("¿Dónde está?", "no")]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def column(path, role="text", **options):
    batches = read(path, Reading(**options), label="label")
    return [cell for batch in batches for cell in cells(batch.found[role])]


def rows(path, **options):
    return list(zip(column(path, **options), column(path, "label", **options), strict=True))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN + "\n\n,,\n  \n",
        CLEAN.replace("NA\n", "NA\n\n,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("NA\n", "NA,\n"),
        CLEAN.replace("id,text,label", "ID ,Text ,LABEL"),
        'Survey of 12" records\n\n' + CLEAN,
        "sep=,\n" + CLEAN,
        CLEAN.replace("id,", '"row\nid",'),
        "id;text;label\n007;Hello, you;NA\n2;¿Dónde está?;no\n",
        "id\ttext\tlabel\n007\tHello, you\tNA\n2\t¿Dónde está?\tno\n",
        'id, text, label\n007, "Hello, you", NA\n2, ¿Dónde está?, no\n',
        gzip.compress(CLEAN.encode()),
        lzma.compress(CLEAN.encode()),
    ],
    ids=range(18),
)
def test_a_table_reads_the_same_however_it_was_saved(saved, content):
    assert rows(saved(content)) == ROWS


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_refused_with_the_option_that_reads_it(saved, encoding):
    path = saved(CLEAN.encode(encoding))
    with pytest.raises(ValueError, match=f"data.csv, line .: not UTF-8.*--encoding {encoding}"):
        rows(path)
    assert rows(path, encoding=encoding) == ROWS


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["good morning", "доброе утро"])
def test_utf_16_without_its_mark_is_not_taken_for_utf_8(saved, encoding, text):
    path = saved(text.encode(encoding), "greeting.txt")
    with pytest.raises(ValueError, match=f"--encoding {encoding}"):
        column(path)
    assert column(path, encoding=encoding) == [text]


def test_a_bad_byte_is_named_by_line_or_replaced_on_request(saved):
    path = saved(b"one\ntwo\nth\xffree\n", "crawl.txt")
    with pytest.raises(ValueError, match=r"line 3: .*0xff"):
        column(path, lines=True)
    assert column(path, lines=True, replace_errors=True) == ["one", "two", "th\ufffdree"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", CLEAN + "3,Hello, you,en\n", "line 4: 4 cell.* header has 3"),
        ("a.csv", CLEAN + "3,short\n", "line 4: 2 cell"),
        ("a.csv", CLEAN + '3,"open,en\n4,b,en\n', "line 4: a quote opens here and never closes"),
        ("a.csv", "id;body\n1;x\n", "no column is named 'text' .found 'id', 'body'.*--text-column"),
        ("a.csv", "text,text\na,b\n", "2 columns are named 'text'"),
        ("a.tsv", 'label\ttext\na\t"Hi" he said\n', "line 2: .*--no-quotes"),
        ("a.tsv", 'label\ttext\na\t"Hi\nb\tho\nc\t5"\n', "line 2: .*look like rows"),
        ("a.jsonl", '{"text": "a"}\n\n{"text": \n', "a.jsonl, line 3: expected one JSON object"),
        ("a.jsonl", '[{"text": "a"}]', "turn an array into lines"),
        ("a.jsonl", '{"text": ["a"]}', "line 1: the text is a JSON array"),
        ("a.jsonl", '{"body": "a"}', "no column is named 'text'"),
        ("a.jsonl", "[" * 100_000, "line 1: expected one JSON object"),
        ("a.parquet", CLEAN, "not a sound Parquet file"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-12], "damaged or cut short"),
        ("a.xlsx", "PK", "save it as CSV"),
    ],
    ids=range(15),
)
def test_a_bad_file_gets_a_message_that_names_the_cause(saved, name, content, message):
    with pytest.raises(ValueError, match=message):
        column(saved(content, name))


def test_tsv_without_header_or_quoting(saved):
    path = saved('ham\t"Hi" he said\nspam\t"Win\n', "sms.tsv")
    found = rows(path, columns=["label", "text"], quotes=False)
    assert found == [('"Hi" he said', "ham"), ('"Win', "spam")]


def test_cells_keep_line_breaks_nuls_and_great_length(saved):
    long = "word " * 100_000
    path = saved(f'text,n\n"a\r\nb",1\nnul\0,2\n{long},3\n,4\n')
    assert column(path) == ["a\r\nb", "nul\0", long, ""]


def test_empty_rows_of_a_single_column_are_missing_values(saved):
    assert column(saved('text\na\n\n""\nb\n')) == ["a", "", "", "b"]


def test_only_line_feeds_end_lines(saved):
    path = saved("a\rb\n\nc\u2028d\x0be\r\nlast", "a.txt")
    assert column(path, lines=True) == ["a\rb", "", "c\u2028d\x0be", "last"]


def test_json_records_may_differ(saved):
    lines = ['{"text": "\\ud800"}', '{"Text": "b"}', "{}", '{"text": NaN}', '{"text": 12}']
    assert column(saved("\n".join(lines), "a.jsonl")) == ["\ud800", "b", None, None, "12"]


def test_parquet_keeps_missing_values_and_refuses_numbers(tmp_path):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"Text": pa.array(["a", None]).dictionary_encode(), "n": [1, 2]}), path)
    assert column(path) == ["a", None]
    with pytest.raises(ValueError, match="holds int64, not strings"):
        column(path, text_column="n")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("size", [1, 2, 7, 64])
def test_where_blocks_are_cut_changes_nothing(saved, monkeypatch, size, end):
    monkeypatch.setattr(sources, "BLOCK_BYTES", size)
    monkeypatch.setattr(sources, "BLOCK_LINES", 3)
    rng = random.Random(size)
    texts = ["".join(rng.choices("aé語😀 ", k=rng.randrange(5))) for _ in range(40)]
    assert column(saved(end.join([*texts, ""]), "a.txt"), lines=True) == texts
    records = saved(end.join(json.dumps({"text": text}) for text in texts), "a.jsonl")
    assert column(records) == texts
    table = saved(end.join(["n,text", *(f'1,"{text}{end}."' for text in texts)]))
    assert [cell.splitlines()[0] for cell in column(table)] == texts
    assert [n for batch in read(table, Reading()) for n in batch.numbers] == list(range(2, 82, 2))


def test_a_table_is_streamed(saved, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 100)
    path = saved("n,text\n" + '1,"a\nb\nc"\n' * 1000)
    assert max(map(len, read(path, Reading()))) <= 22


def test_an_overlong_text_is_refused(saved):
    path = saved("short\n" + "x" * 3_000_000, "a.txt")
    with pytest.raises(ValueError, match=r"line 2: .*limit of 1 MB.*--max-mb"):
        column(path, lines=True, max_mb=1)
    with pytest.raises(ValueError, match="pass --lines"):
        column(saved("short\n" * 300_000, "b.txt"), max_mb=1)


def test_folders_leave_out_stray_files_and_loops(saved, tmp_path):
    for name in [
        "b/2.txt",
        "a.txt",
        ".DS_Store",
        "b/Thumbs.db",
        "__MACOSX/x",
        "a.txt~",
        "_SUCCESS",
    ]:
        saved("x", name)
    (tmp_path / "b" / "up").symlink_to(tmp_path)
    found = [file.relative_to(tmp_path) for file in sources.files_in(tmp_path)]
    assert found == [Path("a.txt"), Path("b/2.txt")]


@pytest.mark.parametrize("lines", [False, True])
def test_json_lines_without_their_name_are_not_taken_for_text(saved, lines):
    record = '{"id": 1, "text": "hola"}'
    path = saved(record, "part-0000")
    with pytest.raises(ValueError, match="--format jsonl"):
        column(path, lines=lines)
    assert column(path, format="jsonl") == ["hola"]
    assert column(path, format="text", lines=lines) == [record]
    for text in "{{name}}, hola", '{"id": 1}':
        assert column(saved(text, "note.txt"), lines=lines) == [text]
