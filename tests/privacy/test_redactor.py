import json

import keyring
import pytest

from jupyter_wes.llm.endpoints import endpoint_at
from jupyter_wes.privacy.known import output_redactor
from jupyter_wes.privacy.redactor import Redactor
from jupyter_wes.workspace.keys import key_file, storing_key
from tests.support.keyrings import MemoryKeyring

RANDOM = "q7Zr2LmX9vKp4TbN8wYc3HdF6sJa1GeU5oRi"
KEY_LINES = "\n".join([RANDOM * 2] * 3) + "\nAb3="
BEGIN, END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))
# The secret is between « and ».
SECRETS = [
    "HOME=/home/me\nDB_PASSWORD=«two words; more»\r\nPWD=/home/me",
    "export STRIPE_KEY=«abc»\n.env:3:HF_TOKEN=«abc»",
    'declare -x PGPASSWORD="«postgres»"',
    "environ({'LANG': 'C', 'AWS_SECRET_ACCESS_KEY': '«a/b\\'c»', 'TERM': 'xterm'})",
    "[('LANG', 'C'), ('MY_TOKEN', '«abc»')]",
    '{"user": "me", "clientSecret": "«abc»", "n": 1}',
    '\'{\\"password\\": \\"«abc»\\"}\'',
    "----> 3 connect(user='me', password='«hunter2»')",
    "os.environ['SERVICE_API_KEY'] = '«abc»'",
    f"[default]\naws_secret_access_key = «{RANDOM}»\npassword = «swordfish»",
    "db:\n  password: «swordfish»\n  port: 5432",
    "host=db password=«swordfish» user=me",
    "  user   password  n\n0  ann  «swordfish»  1\n1   bo        «tea»  2\n\nall is well",
    "  last.login   password  fee (USD)\n0     monday  «swordfish»          1",
    "   Unnamed: 0   password last login\n0           7  «swordfish»     monday",
    "user,password,share [%]\nann,«swordfish»,3",
    "┌──────┬──────────┐\n│ user ┆ api_key  │\n│ ---  ┆ ---  │\n│ str ┆ str │\n╞═════╪═════╡\n│ ann ┆ «tea» │",
    'user,password,n\n"Lee, Ann",«swordfish»,1\nbo,,2',
    "Settings(password=«hunter2»)",
    "Server=db;Pwd=«swordfish»;",
    "postgresql://me:«p@ss:w0rd»@db:5432/shop",
    f"http://localhost:8888/lab?token=«{RANDOM}»&x=1",
    f"> Authorization: Basic «{RANDOM}»",
    f"sent Bearer «{RANDOM}»",
    f"\x1b[31m«sk-ant-api03-{RANDOM}»\x1b[0m and «ghp_{RANDOM}», «AKIA{RANDOM[:16].upper()}».",
    f"«eyJhbGciOiJIUzI1NiJ9.eyJ{RANDOM}.{RANDOM}»",
    f"before\n«{BEGIN}\n{KEY_LINES}\n{END}»\nafter",
    f"«{BEGIN}\n{RANDOM}»",
    f"$ tail id\n«{KEY_LINES}\n{END}»",
    "'«" + f"{BEGIN}\n{KEY_LINES}\n{END}".replace("\n", "\\n") + "»'",
]
ORDINARY = f"""\
----> 5     token = next(it)
      6     password = getpass()
    api_key = os.environ["API_KEY"]
    secret = settings.secret
    password = given
TOKEN=os.getenv("TOKEN")
    connect(user=user, password=pw)
    client = Client(api_key=key, token=None)
def login(password: str, token: Token | None = None):
    if password == other or not password:
KeyError: 'password'
ValueError: Invalid password: too short
tests/test_auth.py::test_password PASSED [ 50%]
tests/test_token.py:12: AssertionError
--- PASS: TestSecret
token = 'abc'
{{'token': 'hello', 'eos_token': '<|endoftext|>', 'key': 'a1b2c3d4e5f6a7b8c9d0', 'max_tokens': 100}}
   token  password   key
0  hello     12345  0.25
Name: token, dtype: object
sort key=lambda row: row.key
sort_key=2026-01-01 SORT_KEY=name TOKENIZERS_PARALLELISM=false
SSH_AUTH_SOCK=/tmp/ssh-a1B2c3/agent.12
OLDPWD=/home/me2
API_KEY=
API_KEY=${{OTHER}}
commit 9891f31c0ffee5a1b2c3d4e5f60718293a4b5c6d sha256:{"ab12" * 16}
id: 123e4567-e89b-12d3-a456-426614174000 task-{RANDOM}
{{"url":"http://localhost:8888","owner":"me@shop.test"}} git@host:me/repo.git
f"postgresql://{{user}}:{{password}}@db" hf_hub_download_with_retries
    if line == "{BEGIN}":
"""


@pytest.fixture
def redact(workspace):
    return Redactor(workspace.home).output


@pytest.mark.parametrize("marked", SECRETS)
def test_a_secret_is_masked_and_what_surrounds_it_stays(redact, marked):
    parts = marked.replace("»", "«").split("«")
    expected = "[masked]".join(parts[::2]).replace("\r\n", "\n")
    assert redact("".join(parts)) == expected == redact(expected)


def test_ordinary_output_is_left_alone(redact):
    assert redact(ORDINARY).splitlines() == ORDINARY.splitlines()


def test_a_secret_variables_value_is_masked_anywhere_even_if_it_is_set_later(redact, monkeypatch, tmp_path):
    values = {"SHOP_TOKEN": "tea-for-two", "DB_PASSWORD": "postgres", "SSH_KEY": str(tmp_path), "SHOP": "corner-shop"}
    for name, value in values.items():
        monkeypatch.setenv(name, value)
    assert redact(" ".join(values.values())) == f"[masked] postgres {tmp_path} corner-shop"


def test_own_keys_come_from_variables_the_file_and_what_was_read_from_the_keyring(workspace, monkeypatch):
    home, url = workspace.home, "http://localhost:1/v1"
    monkeypatch.setenv("ANTHROPIC_API_KEY", " from-a-variable\n")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "none")
    with storing_key(home, "deepseek", url, "from-the-file"):
        monkeypatch.setattr(keyring.core, "_keyring_backend", MemoryKeyring())
    with storing_key(home, "openai", url, "from-the-keyring"):
        text = "from-a-variable from-the-file from-the-keyring none PASSWORD='hunter2'"
    mask = Redactor(home).keys
    assert mask(text) == "[masked] [masked] from-the-keyring none PASSWORD='hunter2'"
    endpoint_at("openai", url, home).read_key()
    assert mask(text) == "[masked] [masked] [masked] none PASSWORD='hunter2'"
    assert Redactor(home).output(text) == "[masked] [masked] [masked] none PASSWORD='[masked]'"
    key_file(home).write_text(json.dumps({"damaged": 1}))
    assert Redactor(home).output(text).startswith("[masked] from-the-file")


def test_an_output_cannot_show_what_a_cell_or_a_secret_file_holds(workspace, root):
    (root / ".env").write_text("REGION=eu-west-1\nSHOP=swordfish\nTILL='tea42cups'\n")
    (root / "passwords.txt").write_text("bank: letmein\nann open sesame\n")
    redact = output_redactor(workspace, ['password = "postgres"']).output
    marked = """REGION=«eu-west-1»\nSHOP=«swordfish»\nno till «tea42cups» in eu-west-1
passwords.txt:1:bank: «letmein»\n«ann open sesame»\n'«postgres»'\nno database postgres"""
    parts = marked.replace("»", "«").split("«")
    assert redact("".join(parts)) == "[masked]".join(parts[::2])


def test_an_output_cannot_show_what_a_module_or_a_configuration_holds(workspace, root):
    (root / "db.py").write_text('password = "tea42cups"\nURL = "postgresql://app:two-lumps@db"\n')
    (root / "app.yaml").write_text("db:\n  password: corner_shop\n  secret: milk_first\n  sort_key: created_at\n")
    (root / "corner_shop.py").touch()
    (root / "test_db.py").write_text('password = "made_up_one"\n')
    (root / ".env").write_text("TILL=till42roll\n", "utf-16")
    text = "tea42cups two-lumps milk_first till42roll created_at corner_shop.py made_up_one sugar99free"
    assert output_redactor(workspace, []).output(text).split() == ["[masked]"] * 4 + text.split()[4:]
    (root / "db.py").write_text('password = "sugar99free"\n')
    assert output_redactor(workspace, []).output("now sugar99free") == "now [masked]"


def test_a_printed_configuration_is_masked_as_the_file_is(workspace, root):
    text = "password: two words\nsecret: |\n  swordfish\nport: 5432"
    (root / "app.yaml").write_text(text)
    assert output_redactor(workspace, []).output(text).split("\n")[::2] == ["password: [masked]", "  [masked]"]


def test_a_command_loses_a_random_argument_that_nothing_names(workspace):
    shown = Redactor(workspace.home).command(f"./deploy.sh {RANDOM} results_2026_final_version.csv")
    assert shown == "./deploy.sh [masked] results_2026_final_version.csv"
