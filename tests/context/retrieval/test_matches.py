"""Questions that name nothing."""

import pytest

from jupyter_wes.graph import scanner
from jupyter_wes.graph.indexer import Index
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.privacy.files import masked
from tests.context.slices import names, text, view
from tests.support.projects import write_files, write_notebook

DOCUMENTS = """
# --- README.md
# Shop
Hello there, and thanks.
## Deploying
Push a tag to start the rollout.
```sh
# not a heading
```
## 退款政策
七天之内可以申请退款。
# --- docs/guide.rst
Brewing
=======
Steep the leaves.

Storage
-------
Keep the tins airtight.
# --- db/schema.sql
CREATE TABLE teas (id INTEGER);
-- Loyalty points of each customer.
CREATE TABLE rewards (points INTEGER);
INSERT INTO rewards VALUES ('HIDDEN loyalty points');
# --- settings.toml
[cache]
expiry = 60
[database]
host = "db.example.org"
password = "HIDDEN"
# --- compose.yaml
volumes:
  one: {}
services:
  mailer:
    image: postfix
# --- Makefile
lint:
\truff check
wheel:
\thatch build
# --- Dockerfile
FROM debian
EXPOSE 8080
# --- secrets.yaml
database: HIDDEN host
# --- pnpm-lock.yaml
mailer: HIDDEN image
# --- data/labels.txt
HIDDEN airtight tins
# --- .gitignore
private/
# --- private/notes.md
HIDDEN rollout
"""


@pytest.mark.parametrize(
    ("question", "path", "name", "lines"),
    [
        ("how is a rollout started?", "README.md", "§ Deploying", (3, 7)),
        ("怎么申请退款？", "README.md", "§ 退款政策", (8, 9)),
        ("should tins be airtight?", "docs/guide.rst", "§ Storage", (5, 7)),
        ("where are loyalty points stored?", "db/schema.sql", "§ CREATE TABLE rewards", (2, 3)),
        ("which database host do we use?", "settings.toml", "§ database", (3, 5)),
        ("which image does the mailer use?", "compose.yaml", "§ services", (3, 5)),
        ("how do I build a wheel?", "Makefile", "§ wheel", (3, 4)),
        ("which port is exposed?", "Dockerfile", "§ FROM debian", (1, 2)),
    ],
)
def test_the_section_with_the_words(shop, choose, question, path, name, lines):
    write_files(shop, DOCUMENTS)
    chosen = choose(question)
    assert [(i.path, i.name, (i.start_line, i.end_line)) for i in chosen.items] == [(path, name, lines)]
    assert "HIDDEN" not in text(chosen)


@pytest.mark.parametrize("question", ["hello there", "Thanks!", "你好", "好的，谢谢", "write a poem on cats", "", "?"])
def test_small_talk_gets_nothing(shop, choose, question):
    write_files(shop, DOCUMENTS + "# --- hello.py\ndef hello(): ...\n")
    assert choose(question).items == ()
    assert choose("thanks a lot", view("x = 1", active=1)).items == ()


def test_documents_are_not_counted_as_code_and_secrets_are_not_stored(shop, wes, workspace):
    before = wes.index(), list(wes.edges())
    write_files(shop, DOCUMENTS + "# --- .aws/tool.py\ndef HIDDEN(): ...\n")
    assert (wes.index(), list(wes.edges())) == before
    with open_graph(workspace) as graph:
        assert graph.search.best(["hidden"], 10) == {}
        assert graph.search.best(["airtight"], 10) != {}


def test_a_data_set_of_documents_is_cut_off_alike_by_an_update(root, workspace, monkeypatch):
    monkeypatch.setattr(scanner, "MAX_DOCUMENTS", 2)
    write_files(root, "# --- deep/a.md\na\n# --- deep/b.md\nb\n")
    index = Index(workspace)
    index.update()
    write_files(root, "# --- README.md\nc\n")
    index.update(changed=["README.md"])
    with open_graph(workspace) as graph:
        assert graph.paths() == ["README.md", "deep/a.md"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_a_document_in_another_encoding(root, choose, encoding):
    (root / "说明.md").write_bytes("# 安装\r\n先下载。\r\n# 退款\r\n七天之内可以申请退款。\r\n".encode(encoding))
    assert [(i.start_line, i.text) for i in choose("怎么申请退款？").items] == [(3, "# 退款\n七天之内可以申请退款。")]


def test_a_setting_at_the_top_of_a_module_comes_without_the_module(root, choose):
    filler = "".join(f"def step_{n}(x):\n    return x\n" for n in range(100))
    write_files(root, f"# --- a.py\n{filler}UPLOAD_TIMEOUT = 30\n")
    (item,) = choose("what is the timeout for uploads?").items
    assert item.text.endswith("UPLOAD_TIMEOUT = 30")
    assert item.end_line - item.start_line < 10


@pytest.mark.parametrize("is_open", [True, False])
def test_one_heading_of_three_hundred_cells(root, choose, is_open):
    cells = [source for n in range(75) for source in (f"## Step {n}", *(f"v{n}_{k} = {k}" for k in range(3)))]
    cells[200] = "## Removing outliers"
    if not is_open:
        kinds = ({"cell_type": "markdown", "source": source} if source[0] == "#" else source for source in cells)
        write_notebook(root / "saved.ipynb", *kinds)
    chosen = choose("how are outliers removed?", view(*cells) if is_open else None)
    assert names(chosen) == ["<cell 201>", "<cell 202>", "<cell 203>", "<cell 204>"]
    assert chosen.tokens < 1000


@pytest.mark.parametrize(
    "setting",
    [
        'db_password = "HIDDEN"',
        "  apiKey: HIDDEN",
        '{"client_secret": "HIDDEN"}',
        "url = postgres://me:HIDDEN@db/shop",
        "ENV API_TOKEN HIDDEN",
        "export AWS_SECRET_ACCESS_KEY := HIDDEN",
        "  - POSTGRES_PASSWORD=HIDDEN",
        "run: login --password HIDDEN",
        "CREATE USER me WITH PASSWORD 'HIDDEN';",
        "private_key: |\n  HIDDEN\n\n  HIDDEN",
        'secret = """\nHIDDEN\n"""',
        "passwords:\n- HIDDEN\n- HIDDEN",
        "- name: DB_PASSWORD\n  value: HIDDEN",
        "cert = -----BEGIN KEY-----\nHIDDEN\n-----END KEY-----",
    ],
)
def test_a_secret_value_is_masked(setting):
    harmless = ["max_tokens = 100", "author = Ada", "token: ${TOKEN}", "port = 5432"]
    lines = [*harmless, *setting.split("\n"), *harmless]
    shown = masked(lines)
    assert "HIDDEN" not in "".join(shown)
    assert (len(shown), shown[:4], shown[-4:]) == (len(lines), harmless, harmless)


UPLOADS = """
# --- app/parsing.py
def read_boundary(stream):
    return stream.split("--")
def limit_size(upload):
    raise ValueError("the upload is too large")
class URL:
    def get(self): ...
def cookie(): ...
def merge(left, right): ...
def _clean_up(): ...
# --- examples/upload.py
def limit_upload_size(upload):
    raise ValueError("the upload is too large")
# --- CHANGES.md
# 1.0
Limit the size of an upload that is too large.
# --- tests/test_parsing.py
from app.parsing import read_boundary
def test_carriage_return_at_chunk_end():
    read_boundary("x")
"""


@pytest.mark.parametrize(
    ("question", "first"),
    [
        ("a large upload gives the wrong size limit", "limit_size"),
        ("fix the carriage return at a chunk's end", "read_boundary"),
        ("why does `clean_up` fail?", "_clean_up"),
        ("explain limitSize", "limit_size"),
        ("how do I merge two frames?", None),
        ("whatever, continue", None),
    ],
)
def test_what_comes_first(root, choose, question, first):
    write_files(root, UPLOADS)
    assert next(iter(names(choose(question))), None) == first


def test_prose_names_no_symbol_and_a_near_name_is_said_to_be_so(root, choose):
    write_files(root, UPLOADS)
    chosen = choose("a GET of that URL with a Set-Cookie header and a cookie-jar makes the large upload fail")
    assert not [item.name for item in chosen.items if item.confirmed]
    assert "nothing is named clean_up; this is the nearest" in text(choose("explain `clean_up`"))


def test_the_next_best_are_pointed_at_and_do_not_count_as_sent(root, choose):
    steps = "".join(f"def step_{n:02}(order):\n    return order.discount * order.voucher\n" for n in range(30))
    write_files(root, f"# --- a.py\n{steps}")
    chosen = choose("the voucher's discount on an order is wrong")
    pointed = [omitted for omitted in chosen.omitted if omitted.reason.startswith("only pointed at")]
    assert (len(chosen.items), len(pointed)) == (6, 10)
    assert "not shown:\na.py:13 step_06, :15 step_07" in chosen.items[-1].notes
    assert names(choose("explain `step_06`", sent=chosen.items)) == ["step_06"]
    assert names(choose("the voucher's discount is wrong", pinned=(pointed[3].key,)))[0] == "step_09"
