import pytest

from jupyter_wes.syntax.document import decode

CODE = "def add(a, b):\n    return a + b\n" * 50


@pytest.mark.parametrize("around", ["", CODE], ids=["alone", "among code"])
@pytest.mark.parametrize(
    ("comment", "encoding"),
    [(text, "gbk") for text in ("计算订单的总金额", "数据", "你好", "读取data文件")]
    + [("合計を計算する", "cp932"), ("합계를 계산한다", "cp949"), ("計算總金額", "cp950"), ("Сумма заказа", "cp1251")]
    + [(text, "cp1252") for text in ("déjà vu €", "Größe, Müller", "año", "it’s", "São Paulo", "“été”", "———")],
)
def test_an_undeclared_encoding_is_guessed(around, comment, encoding):
    text = f"{around}# {comment}\n{around}"
    assert decode(text.encode(encoding)) == (text, encoding, b"")


def test_bytes_of_neither_encoding_are_still_read():
    assert decode(b"x = 1  # \x81\n") == ("x = 1  # \ufffd\n", "cp1252", b"")
