"""CSV files as they are really saved, and as they are damaged."""

import csv
import gzip
import io
import zipfile

import pytest

from jupyter_wes.graph.indexer import Index
from jupyter_wes.syntax.document import UnreadableError
from jupyter_wes.syntax.file_kinds import is_data, is_sentences
from jupyter_wes.tables.reading import column_names
from tests.tables.saying import loaded, said

HEADER = "id,site,rain\n"


def rows(count, start=0):
    return "".join(f"{n},Zanzibar {n},{n}.5\n" for n in range(start, start + count))


@pytest.mark.parametrize("place", [0, 500, 999])
@pytest.mark.parametrize(
    "line",
    [f"7,{'x' * 140_000},1.5\n", f'7,"{"x, y" * 35_000}",1.5\n', '7,"Quito,1.5\n', '7,5" disk,1.5\n', '7,"a" b,1.5\n'],
    ids=["long", "long and quoted", "stray quote", "inches", "half quoted"],
)
def test_one_odd_field_loses_no_row(workspace, line, place):
    limit = csv.field_size_limit()
    text = said(workspace, "a.csv", HEADER + rows(place) + line + rows(999 - place))
    assert "1,000 rows × 3 columns" in text
    assert "'id': integer, 'site': text, 'rain': float" in text
    assert loaded(text, workspace.root / "a.csv").shape == (1000, 3)
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize("second", ['8,"Oslo,1.5\n', '8,Oslo",1.5\n'])
def test_two_stray_quotes_do_not_make_a_field(workspace, second):
    text = said(workspace, "a.csv", HEADER + '7,"Quito,1.5\n' + rows(98) + second)
    assert "100 rows" in text
    assert len(loaded(text, workspace.root / "a.csv")) == 100


def test_a_stray_quote_among_real_ones_must_be_mended(workspace):
    text = said(workspace, "a.csv", HEADER + '6,"a, b",1\n7,"Quito,1.5\n' + rows(8) + '8,"c, d",2\n')
    assert "11 rows" in text
    assert "not closed on line 3: other fields need their quotes, so mend that" in text


@pytest.mark.parametrize(
    ("data", "words", "shape"),
    [
        (HEADER + rows(5) + "7,Quito\n8,Oslo,1,2\n" + rows(5), "1 row with extra fields, which usecols drops", (12, 3)),
        (HEADER + "8,Oslo,1,2\n" + rows(5), "first on line 2", (6, 3)),
        (HEADER + rows(5).replace("\n", ",\n"), "index_col=False", (5, 3)),
        (HEADER + rows(5) + ",,\n\n" + rows(5), "dropna", (10, 3)),
        (HEADER + rows(5) + HEADER + rows(5) + "Total,,9\n", "the header comes again", (10, 3)),
        (HEADER + "no,place,mm\n" + rows(5), "1 line more of the header", (5, 3)),
        (HEADER + ",,[mm]\n" + rows(5), "1 line more of the header", (5, 3)),
        (HEADER + "--- ,----,----\n" + rows(5) + "(5 rows)\n", "1 line more of the header", (5, 3)),
        (HEADER + "Who?,Where?,How much?\nq_a,q_b,q_c\n" + rows(5), "2 lines more of the header", (5, 3)),
        (HEADER + rows(5) + "6,Zanz", "may be cut short", (6, 3)),
        (HEADER, "0 rows × 3 columns", (0, 3)),
        ("sep=|\n" + (HEADER + rows(5)).replace(",", "|"), "header on line 2", (5, 3)),
        ((HEADER + rows(5)).replace(",", ", "), "skipinitialspace", (5, 3)),
        ("t   x    y\n1   2.5  3\n10  3.5  4\n", "separated by spaces", (2, 3)),
        ("site\ttags\nQuito\t1,2,3,4\nOslo\t5,6,7,8\n", "separated by tabs", (2, 2)),
        ("site,n\n'Quito, EC',1\n'Oslo, NO',2\n", "quotechar", (2, 2)),
        ('site,n\n"Quito \\"A, B\\"",1\n"Oslo",2\n', "escapechar", (2, 2)),
        ("price\n1,5\n2,25\n3,5\n", "'price': float", (3, 1)),
        ("name\nAnn Lee\nBo Ray\n", "2 rows × 1 column", (2, 1)),
        ("1,5;2,5\n3,5;4,5\n", "0: float, 1: float", (2, 2)),
        ("site,n\nQuito,1\nOslo,\nZanzibar,\n", "'n': integer (67% missing)", (3, 2)),
        ("site;n\nQuito;1.234\nOslo;2.345\n", "ambiguous whether '.' marks decimals or thousands", (2, 2)),
        ('site,n\nQuito,"1,234"\nOslo,12\n', "ambiguous whether ','", (2, 2)),
        ("site;n\nQuito;1\xa0234,5\nOslo;2,5\n", "'n': float", (2, 2)),
        ("day,n\n01/02/2024,1\n03/04/2024,2\n", "date of ambiguous order %d/%m/%Y or %m/%d/%Y", (2, 2)),
        ("site,n\nQuito,$1.50\nOslo,$2\n", "text of numbers with currency signs", (2, 2)),
        ("site,1/22/20,1/23/20\nQuito,1,2\nOslo,3,4\n", "'1/22/20': integer", (2, 3)),
        ("商品名,産地\nりんご,青森県\n", "'商品名': text", (1, 2)),
        ("Respondent,Which?,,,Why?\n,Red,Green,Blue,Open\n" + "7,Red,,Blue,so\n" * 4, "'Which?': text", (4, 5)),
        ("0,1,2\n0.5,0.25,1.5\n", "'0': float", (1, 3)),
        ("Inhaber,Ann Lee\nBuchung,Umsatz\n" + "2024-01-31,1.5\n" * 5, "'Buchung': date", (5, 2)),
        ("Feature,Importance\nage,0.5\nheight,0.25\n", "'Importance': float", (2, 2)),
        ("Name,Goals\nAnn,3\nBo,4\n", "'Goals': integer", (2, 2)),
        ("Student,Absent\nAnn,3\nBo,4\n", "'Absent': integer", (2, 2)),
        ("Pulse Rate,Blood Pressure\n72,120\n80,130\n", "'Blood Pressure': integer", (2, 2)),
        (",n,n\n0,1,2\n1,3,4\n", "'Unnamed: 0': integer, 'n': integer, 'n.1': integer", (2, 3)),
        ("site,n,,Made by,Ann\n" + "Quito,1,,,\n" * 4, "notes to the right", (4, 2)),
        ("site,n,,rain\n" + "Quito,1,,2\n" * 4, "'rain': integer", (4, 4)),
        ("Spezies,Habitat\n" + "Fuchs,Wald\nHase,Feld\n" * 20, "'Spezies': text", (40, 2)),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_what_is_said_and_loaded(workspace, data, words, shape):
    text = said(workspace, "a.csv", data)
    assert words in text
    assert f" × {shape[1]} column" in text
    assert f" {shape[0]} row" in text
    assert loaded(text, workspace.root / "a.csv").shape == shape


@pytest.mark.parametrize(
    "data",
    [
        "Xavier,Quux\nAnn,Lee\nBo,Ray\n",
        "Xavier,Quux\n",
        "Xavier,Quux\n" * 30 + "Ann,Lee\n" * 30 + "Bo,Ray\n" * 30,
        "Xavier\nAnn\nBo\n",
        "xavier,quux\nann,lee\n",
        "Xavier City,Quux\nOslo,Norway\n",
        "Xavier,absent,1.5\nAnn,3,2.5\nBo,4,3.5\n",
        "Xavier,absent\nAnn,3\nBo,4\nCy,absent\nDi,5\n",
        "Xavier,NA\nAnn,3\nBo,4\n",
        "Xavier,1980,1990\nAnn,1975,2001\n",
        "Account:,Xavier\nday,amount\n2024-01-31,1.5\n",
        "Name,Xavier\nday,amount\n2024-01-31,1.5\n2024-02-01,2\n",
        "Holder,Xavier\nPeriod,2024\n\nBuchung,Umsatz\n2024-01-31,1.5\n2024-02-01,2\n",
        "Holder,Xavier\nIBAN,DE89370400440532013000\n\n2024-01-31,1.5\n2024-02-01,2\n",
        "Holder,Xavier\nBranch,Quux\n\nname,city\nAnn,Oslo\n",
        "Statement,Xavier,Quux\n\nBuchung,Text,Umsatz\n2024-01-31,rent,1.5\n",
        "Statement for Xavier, Quux and sons\nday,text,amount\n2024-01-31,rent,1.5\n",
        "".join(f"Label {n};Xavier\n" for n in range(40)) + "day;text;amount;left\n31.01.2024;rent;1,5;2\n",
        "Xavier,Quux,1\n" + '"a\n',
        "Name,Xavier\nAge,34\nHeight,180\n",
        "Name,Xavier,Quux\nAge,34,35\nPulse,72,80\n",
        "Patient,Xavier Quux\nPulse,72\nSystolic,120\n",
        "City,Xavier\nBudget,1000\nYear,2024\n",
        "Name,Ann Lee\nCity,Xavier\nDate,2024-01-31\n",
        "Name,Ann\nCity,Xavier\nAge,34\nHeight,180\nWeight,75\nScore,3\n",
        "Xavier,absent\nAnn,3\nBo,4\n",
        "Xavier,<0.5,pending\nAnn,3.1,1\nBo,4.2,2\n",
        "A1234,Xavier,Nurse\n1235,Ann,Cook\n1236,Bo,Pilot\n",
        "Xavier,Manager,Sales\nAnn,Cook,Kitchen\n",
        "Xavier,Y,N\nAnn,N,Y\n",
        *(
            f"{top}\nAnn,34,5.5\nBo,41,6.5\nCy,29,7.25\n"
            for top in (
                "Payroll of Xavier,Clinic,Confidential",
                "Report for Xavier,March 2024,Oslo branch",
                "Xavier Quux,Acme Clinic,Oslo",
                "Patient: Xavier,Ward: East,Date",
                'name,age,"score\nXavier,34,5"',
                'name,"age,score\nXavier,34,5"',
                'name,age,"score\nXavier",tall,old',
            )
        ),
        'name\t"note\nXavier\t5"\nAnn\t3\nBo\t4\n',
        "Xavier,DE89370400440532013000,EUR\n2024-01-30,rent,1.5\n2024-01-31,gas,2\n",
        "Xavier Quux,Girokonto,EUR\n2024-01-30,rent,1.5\n2024-01-31,gas,2\n",
    ],
)
def test_no_value_is_taken_for_a_name(workspace, data):
    assert "xavier" not in said(workspace, "a.csv", data).lower()
    assert "xavier" not in str(column_names(workspace.root / "a.csv")).lower()


@pytest.mark.parametrize(
    "header",
    ['name,"Total\n(EUR)",age', "city,May 2024,June 2024", "Name,Date of Birth,Age", "Year,New York,Los Angeles"],
)
def test_a_header_that_is_a_little_like_a_title_is_sent(workspace, header):
    assert "header on line 1" in said(workspace, "a.csv", f"{header}\nAnn,34,5.5\nBo,41,6.5\nCy,29,7.25\n")


@pytest.mark.parametrize("header", ["", "who\tnote\n"])
@pytest.mark.parametrize("mark", ["\t", ",", ";", "|"])
def test_one_row_of_sentences_is_no_document(header, mark):
    text = f'{header}Xavier\t"He came in late, and was sent home ill."\n'.replace("\t", mark)
    assert not is_sentences(text)
    assert is_data("notes.txt", text)
    assert is_sentences("We have 1,000 rows, and most of them are fine.\n")


@pytest.mark.parametrize(
    ("header", "file", "is_sent"),
    [("Name,Home Runs", "a.csv", True), ("Name,Home Runs", "data.csv", False), ("Xavier,Home Runs", "a.csv", False)],
)
def test_code_that_reads_a_column_shows_the_header(workspace, header, file, is_sent):
    (workspace.root / "a.py").write_text(f"import pandas as pd\ndf = pd.read_csv('{file}')\ndf['Home Runs']\n")
    Index.of(workspace).update()
    assert ("'Home Runs': text" in said(workspace, "a.csv", f"{header}\nAnn,many\nBo,few\nCy,few\n")) == is_sent


def test_numbered_values_are_no_header_and_a_log_is_no_table(workspace):
    assert "user1" not in said(workspace, "a.csv", "user1,item7\nuser2,item9\n")
    assert "once the user approves" in said(workspace, "a.log", "2024-01-31 10:00:00,123 INFO Xavier came\n" * 9)


def test_an_encoding_that_cannot_be_told_says_so(workspace):
    assert "the encoding cannot be told" in said(workspace, "a.csv", "İsim,Şehir,n\nAyşe,Muğla,1\n".encode("cp1254"))


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        ("日付,金額", "cp932"),
        ("날짜,금액", "cp949"),
        ("日期,金額", "big5"),
        ("Дата,Сумма", "cp866"),
        ("day,£", "cp1252"),
    ],
)
def test_a_header_alone_shows_the_encoding(workspace, names, encoding):
    (workspace.root / "a.csv").write_bytes(f"{names}\n".encode(encoding) + b"2024-01-31,1\n" * 500)
    assert column_names(workspace.root / "a.csv") == tuple(names.split(","))


def test_utf16_without_a_mark_and_with_few_separators(workspace):
    data = "姓名,地址\n" + "王小明,北京市朝阳区建国门外大街一号\n" * 50
    assert "'姓名': text, '地址': text" in said(workspace, "a.csv", data.encode("utf-16-le"))


def test_a_large_file_says_what_is_estimated_and_is_searched_for_its_encoding_and_footer(workspace):
    data = f"{HEADER}{rows(60_000)}1,Düsseldorf Köln,2\n{rows(10_000)}\nSource: the office\n".encode("cp1252")
    text = said(workspace, "a.csv", data)
    assert "about 70,000 rows (estimated)" in text
    assert "are from a sample" in text
    frame = loaded(text, workspace.root / "a.csv")
    assert len(frame) == 70_001
    assert frame["site"][60_000] == "Düsseldorf Köln"


def zipped(*names):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name in names:
            archive.writestr(name, HEADER + rows(3))
    return out.getvalue()


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.csv.zip", zipped("a.csv")),
        ("a.csv.gz", HEADER + rows(3)),
        ("a.xls", (HEADER + rows(3)).replace(",", "\t")),
        ("a.txt", HEADER + rows(3)),
        ("a.csv", (HEADER + rows(3)).replace("Zanzibar", "Zürich Köln").encode() + b"\n" * 2),
    ],
    ids=lambda value: value if str(value).startswith("a.") else "",
)
def test_the_content_decides_and_not_the_name(workspace, name, data):
    assert loaded(said(workspace, name, data), workspace.root / name).shape == (3, 3)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.csv", "version https://git-lfs.example/spec/v1\n", "Git LFS pointer"),
        ("a.csv", "<!DOCTYPE html>\n<title>Xavier</title>", "HTML or XML"),
        ("a.csv", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0", "binary"),
        ("a.csv", "\n\n", "no rows"),
        ("a.csv", "\ufeff", "no rows"),
        ("a.csv", "x" * 9_000_000, "first line is longer"),
        ("a.csv.zip", zipped("a.csv", "b.csv"), "zip archive of 2 files"),
        ("a.csv.gz", gzip.compress(rows(100).encode())[:-20], "cut short"),
        ("a.csv.zst", b"\x28\xb5\x2f\xfd\0", "zstd"),
    ],
    ids=lambda value: value if len(value) < 25 and isinstance(value, str) else "",
)
def test_an_error_names_its_cause(workspace, name, data, cause):
    with pytest.raises(UnreadableError, match=cause):
        said(workspace, name, data)
    assert column_names(workspace.root / name) == ()


def test_ranges_and_frequent_values_need_the_opt_in_and_leave_out_secrets(workspace):
    word = "hun" + "ter22"
    data = (
        f"site;rain;day;password\nQuito;1.234,5;31.01.2024;{word}\nQuito;-2,5;01.02.2023;{word}\nOslo;3;02.02.2024;x\n"
    )
    assert "Quito" not in said(workspace, "a.csv", data)
    text = said(workspace, "a.csv", with_values=True)
    assert "'site' has 2 distinct values; most often Quito (2)" in text
    assert "from -2.5 to 1234.5" in text
    assert "from 2023-02-01 to 2024-02-02" in text
    assert word not in text


@pytest.mark.parametrize("other", ["password", "last.login", "Paid (EUR)"])
def test_secrets_are_masked_whatever_the_other_columns_are_named(workspace, other):
    word = "hun" + "ter22"
    text = said(workspace, "a.csv", f"id,password,{other}\n1,{word},5\n2,x,6\n", with_values=True)
    assert "1 | [masked]" in text
    assert word not in text


def test_column_names_follow_the_file(tmp_path):
    file = tmp_path / "a.csv"
    assert column_names(file) == ()
    file.write_text(HEADER + rows(10_000))
    assert column_names(file) == ("id", "site", "rain")
    file.write_text("id,snow\n1,2\n")
    assert column_names(file) == ("id", "snow")
    assert column_names(file.rename(tmp_path / "passwords.csv")) == ()
