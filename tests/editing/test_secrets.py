import pytest

from jupyter_wes.base.errors import WesError
from jupyter_wes.editing.applying import applied
from jupyter_wes.editing.diffs import as_shown, diff_rows
from jupyter_wes.editing.proposing import (
    NoMatchError,
    propose_addition,
    propose_delete,
    propose_edit,
    propose_everywhere,
    propose_insert,
)
from jupyter_wes.editing.reversing import reversal
from tests.editing.documents import edited, text

PATH = "config.yaml"
DEV, PROD = "dev:\n  host: a\n  password: sesame1\n", "prod:\n  host: b\n  password: sesame2\n"
REST = "url: pg://me:sesame3@old/db\nprivate_key: |\n  sesame4\n  sesame5\nport: 1\n"
CONFIG = DEV + PROD + REST


def shown(content):
    for number in "12345":
        content = content.replace(f"sesame{number}", "[masked]")
    return content.replace("key: |", "key: [masked]")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (CONFIG, CONFIG.replace("port: 1", "port: 2")),
        (DEV + PROD, PROD + DEV),
        (DEV + PROD, PROD),
        (DEV + PROD, (DEV + PROD).replace("host: a", "host: b\n  user: me")),
        (DEV + PROD, DEV.replace("dev", "local") + PROD),
        (DEV, DEV + DEV.replace("dev", "test")),
        (DEV, DEV.replace("  password", "  # password")),
        (DEV, DEV.replace("password", "db_password")),
        ("me:sesame3@old", "you:sesame3@new"),
        ("port: 1\n", ""),
    ],
)
def test_an_edit_of_the_masked_view_keeps_the_real_values(old, new):
    change = propose_edit(PATH, text(CONFIG), shown(old), shown(new))
    after = applied(text(CONFIG), change)
    assert after == text(CONFIG.replace(old, new))
    rows = [row for row in diff_rows(change) if row.sign != "+" or row.text.strip() not in new]  # Not the model's own.
    assert "sesame" not in str(rows) + change.above + change.below
    today = text(after.parts[0].text.replace("sesame4", "sesame6"))
    assert applied(today, reversal(today, change)) == text(CONFIG.replace("sesame4", "sesame6"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("port: 1", "token: [masked]", "unclear"),
        (shown(DEV + PROD), "both:\n  password: [masked]\n", "unclear"),
        ("  password: sesame1", "  password: [masked]", "unclear"),
        ("a\n  password: [masked]", "a\n  note: [masked]", "expose"),
        ("private_key:", "words:", "expose"),
    ],
)
def test_a_mask_is_never_written_and_a_secret_never_exposed(old, new, message):
    with pytest.raises(WesError, match=message):
        edited(CONFIG, old, new, PATH)


def test_a_secret_can_be_replaced_but_not_probed():
    change = propose_edit(PATH, text(CONFIG), "a\n  password: [masked]", "a\n  password: sesame9")
    assert applied(text(CONFIG), change) == text(CONFIG.replace("sesame1", "sesame9"))
    assert [row.text for row in diff_rows(change) if row.sign in "+-"] == [
        "  password: [masked]",
        "  password: sesame9",
    ]
    assert "sesame" not in str(diff_rows(propose_delete(PATH, text(CONFIG))))
    with pytest.raises(NoMatchError) as refusal:
        edited(CONFIG, "password: ses", "x", PATH)
    assert "password: [masked]" in str(refusal.value)
    assert "sesame" not in str(refusal.value)


CODE = """\
def dev(mask):
    return connect("a", password="sesame1", mask=mask)


def prod(mask):
    return connect("b", password="sesame2", url="pg://me:sesame3@db")
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('connect("a", password="sesame1", mask=mask)', 'connect(\n        "a",\n        password="sesame1",\n    )'),
        ('password="sesame2", url', 'password=os.environ.get("DB_PASSWORD", "sesame2"), url'),
        ("mask=mask)", "mask=values[masked])"),
        (CODE, CODE.replace("dev", "local").replace("prod", "live")),
    ],
)
@pytest.mark.parametrize("is_whole", [False, True])
def test_an_edit_of_code_keeps_the_real_values(old, new, is_whole):
    quoted = ("", shown(CODE.replace(old, new))) if is_whole else (shown(old), shown(new))
    assert edited(CODE, *quoted, "a.py") == CODE.replace(old, new)


@pytest.mark.parametrize(("old", "new"), [("mask", "keep"), ("connect(", "dial(1, "), ("password", "passwd")])
def test_replacing_everywhere_leaves_masks_alone(old, new):
    (change,), _ = propose_everywhere("a.py", text(CODE), old, new)
    assert applied(text(CODE), change) == text(CODE.replace(old, new))
    assert "sesame" not in repr(as_shown(change))


@pytest.mark.parametrize(
    "propose",
    [
        lambda code: propose_edit("new.py", None, "", code),
        lambda code: propose_edit("a.py", text("x = 1\n"), "x = 1", code),
        lambda code: propose_edit("a.py", text("x = 1\n"), "", code),
        lambda code: propose_addition("a.py", text(CODE), "", code),
        lambda code: propose_insert("a.ipynb", None, 0, [code]),
    ],
)
def test_a_mask_is_not_copied_but_a_variable_may_be_called_masked(propose):
    with pytest.raises(WesError, match=r"\[masked\]"):
        propose('password = "[masked]"')
    assert propose("masked = rows > 0\nkept = join([masked], rows[masked])")
