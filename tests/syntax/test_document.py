import pytest

from jupyter_wes.syntax.document import decode

CODE = "def add(a, b):\n    return a + b\n" * 50


@pytest.mark.parametrize("around", ["", CODE], ids=["alone", "among code"])
@pytest.mark.parametrize(
    ("comment", "encoding"),
    [("计算订单的总金额", "gbk"), ("数据", "gbk"), ("déjà vu €", "cp1252"), ("Größe, Müller", "cp1252")],
)
def test_an_undeclared_encoding_is_guessed(around, comment, encoding):
    text = f"{around}# {comment}\n{around}"
    assert decode(text.encode(encoding)) == (text, encoding, b"")


def test_bytes_of_neither_encoding_are_still_read():
    assert decode(b"x = 1  # \x81\n") == ("x = 1  # \ufffd\n", "cp1252", b"")


def test_known_mistake_a_lone_accent_may_pass_for_half_a_chinese_character():
    assert decode("# año\n".encode("cp1252")).encoding == "gbk"
