"""What is masked in files and cells, and what is not. The secret is between « and »."""

import pytest

from jupyter_wes.privacy.files import may_hold_secrets
from jupyter_wes.privacy.redactor import Redactor
from jupyter_wes.syntax.document import Part
from jupyter_wes.syntax.file_kinds import holds_data
from jupyter_wes.syntax.shown import shown_text

RANDOM = "q7Zr2LmX9vKp4TbN8wYc3HdF6sJa1GeU5oRi"
BEGIN, END = (f"-----{edge} OPENSSH PRIVATE KEY-----" for edge in ("BEGIN", "END"))
SECRETS = {
    "a.py": [
        'password = "«swordfish»"',
        "DB_PASSWORD: str = '«correct horse battery staple»'  # prod",
        'self.client_secret = b"«(s3cret!»"',
        'password = "«CANARY_VALUE»"; pw = "«$ecret1»"',
        f'aws_secret_access_key = "«{RANDOM}EXAMPLE»"',
        'connect(host="db", user="app", passwd="«swordfish»", port=5432)',
        '{"user": "app", "password": "«it\\"s»", "apiKey":\n    "«abc»"}',
        'os.environ["SHOP_TOKEN"] = "«tea42cups»"',
        'os.environ.setdefault("PGPASSWORD", "«swordfish»")',
        'os.getenv("DB_PASSWORD", default="«swordfish»") or os.getenv("API_KEY") or "«other»"',
        'parser.add_argument("--password", default="«swordfish»")',
        'user, password = "app", "«swordfish»"',
        'password: SecretStr = SecretStr("«swordfish»")',
        'if password == "«swordfish»":',
        'PASSWORDS = ["«first1one»", "«second2one»"]',
        'requests.get(url, auth=("app", "«swordfish»"))\nserver.login("me", "«swordfish»")',
        f'headers = {{"Authorization": "Bearer «abc»", "X-Api-Key": "«{RANDOM}»"}}',
        'create_engine("postgresql://app:«pw»@db/shop")',
        'f"redis://:«p/ss»@{host}", f"mysql://{user}:«p@ss»@db"',
        '"host=db password=«swordfish» user=me", "Server=db;Pwd=«swordfish»;"',
        f'"https://api.test/v1?api_key=«{RANDOM}»&page=2"',
        f'gh = Github("«ghp_{"A" * 36}»"); login("«hf_{RANDOM}»")  # was «sk-proj-{RANDOM}»',
        f'MAPS_KEY = "«{RANDOM}»"\nkey = "«{"ab12" * 8}»"',
        'SECRET_KEY = (\n    "«first half»"\n    "«second»"\n)',
        'password = (\n    # the shop\'s, since "May"\n\n    # Ask first.\n    "«swordfish»"\n)',
        'password = (  # noqa\n    "«sword»"  # one half\n    # and the other\n    "«fish»"\n)',
        'PASSWORDS = [\n    # old\n    "«first1one»",  # new\n    "«second2one»",\n]',
        'password = SecretStr(\n    # why\n    "«swordfish»"\n)',
        '{"password":  # why\n    "«swordfish»"}',
        'os.getenv(\n    "DB_PASSWORD",  # why\n    "«hunter2x9Qz7Lm4Rt8Vb3Nc»",\n)',
        'get(url, auth=(\n    "app",  # who\n    # why\n    "«swordfish»",\n))',
        'password = \\\n    "«sword»" + "«fish»"',
        'private_key = """\n  «first»\n  «second»\n"""',
        f'PEM = """{BEGIN}\n«{RANDOM * 2}»\n«{RANDOM}»\n«Ab3=»\n{END}"""',
        f'pem = "{BEGIN}\\n«{RANDOM}\\n{RANDOM}»\\n{END}\\n"',
        "# password: «swordfish»\n# the admin password is «hunter2»\n# API_TOKEN=«abc123xyz»",
        'SETTINGS = """\npassword: «hunter2»\n"""',
        'password = os.environ.get("X", "«swordfish»"); token = os.getenv("T") or "«abc123def456»"',
        'token = "«canary_token_value»"; os.environ["SHOP_KEY"] = "«abc123secret»"; password = «123456»',
        '"UID=a;PWD={«hunter2»}", "https://«abc123tokenvalue99»@git.test/a"  # Use password «hunter2» there.',
        'password = "«cut off in the mid»',
        "# 数据库密码：«hunter2»",
        'DB = {"pass": "«swordfish»"}\nPASS = "«swordfish»"\nPWD = "«swordfish»"\ntoken = "«s3cr3t»"',
        'PASSWORDS = {"ann": "«swordfish»", "bo": "«tea»"}',
        'conf.set("fs.s3a.secret.key", "«swordfish»"); oracledb.connect("scott/«tiger»@db")',
        'passwort = "«swordfish»"; senha = "«swordfish»"; contraseña = "«swordfish»"',
        'page.fill("#password", "«swordfish»"); find(By.ID, "password").send_keys("«swordfish»")',
    ],
    "credentials.py": ['DB = "«swordfish»"\nLOGINS = {"shop": "«tea»"}\nKEY = os.environ["SHOP"]'],
    "a.ts": [
        "const password = // why\n  /* and\n how */ '«sword»' + // more\n  '«fish»';",
        "const apiKey: string = `«swordfish»`;",
        "const db = { password: '«swordfish»' }, secret = process.env.JWT_SECRET || '«fallback»';",
    ],
    "A.java": [
        'private static final String PASSWORD = "«swordfish»";',
        'source.setPassword("«swordfish»"); props.put("password", "«swordfish»");',
        'DriverManager.getConnection(url, "app", "«swordfish»");',
        f'String pem = "{BEGIN}\\n" +\n    "«{RANDOM}»\\n" +\n    "{END}";',
    ],
    "a.R": ['db.password <- "«swordfish»"\nSys.setenv(GITHUB_PAT = "«tea42cups»", API_KEY = "«abc»")'],
    "a.jl": ['password::String = "«swordfish»"; Dict(:password => "«abc»"); ENV["API_KEY"] = "«abc»"'],
    "a.go": ['password := "«swordfish»"', 'var password string = "«swordfish»"; secret := []byte("«abc»")'],
    "a.rs": ['let password = String::from("«swordfish»");'],
    "a.c": ['#define WIFI_PASSWORD "«swordfish»"'],
    "a.cs": ['string Password { get; set; } = @"«swordfish»";'],
    "a.php": ["define('DB_PASSWORD', '«swordfish»');"],
    "a.sql": ["CREATE ROLE app PASSWORD '«swordfish»';\nALTER USER app IDENTIFIED BY «swordfish»;"],
    "main.tf": ['variable "db_password" {\n  default = "«swordfish»"\n}\nvariable "region" {\n  default = "eu"\n}'],
    "a.sh": ["aws configure set aws_secret_access_key «swordfish»\necho «swordfish» | docker login --password-stdin"],
    "a.ipynb": [
        "%env SHOP_TOKEN=«swordfish»\n%env DB_PASSWORD «swordfish»",
        "!PGPASSWORD=«swordfish» psql\n!tool --password «swordfish» --token=«abc123xyz»",
        '!curl -u me:«swordfish» -H "Authorization: Bearer «abc123xyz»" host',
        "!mysql -u me -p«swordfish»\n%sql postgresql://app:«pw»@db",
        "!ngrok config add-authtoken «2abc9DEF_123»\n!pip install tiktoken httpx2",
        "%%bash\nexport token=«swordfish»",
        "%%writefile conf.yaml\npassword: «swordfish»",
        "%%sql\nCREATE USER app WITH PASSWORD '«swordfish»';",
    ],
    "README.md": [
        "Password: «swordfish»\n- **Password:** `«swordfish»`\n| password | «hunter2» |",
        "The password for the staging database is «hunter2».\n\n    export SHOP_TOKEN=«swordfish»",
        'The admin password is "«swordfish»".',
        "| user | Password |\n|--|--|\n| ann | `«swordfish»` |\n| bo | «tea» |\n\n| a | b |\n| c | d |",
    ],
    "pom.xml": ['<password>«swordfish»</password>\n<add key="ApiKey" value="«swordfish»"/>'],
    "app.yaml": [
        f"github: «ghp_{RANDOM}»\npassword: «two words»",
        "api_keys:\n  «- one»\nsort_key: date\nstripe_key: «swordfish»",
        "kind: Secret\ndata:\n  «url: c3dvcmQ=»\n---\nkind: ConfigMap\ndata:\n  url: here",
    ],
    "run.ps1": ["$password = «'swordfish'»", '$p = ConvertTo-SecureString "«swordfish»" -AsPlainText'],
}
ORDINARY = """\
def login(password: str, token: Token | None = None, private_key: Ed25519PrivateKey = None):
    password = getpass("Password: ") or input('Your password: ')
    connect(user=user, password=password1, api_key=os.environ["API_KEY"], secret=settings.secret)
    url = f"postgresql://{user}:{password}@db" + "?password=" + quote(password) + "&x=1"
    headers = {"Authorization": f"Bearer {token}", "password": "Enter your password"}
    token = "hello"; eos_token = "<|endoftext|>"; token = next(tokens)
    CACHE_KEY = "user_profile_v2"; SESSION_KEY = "_auth_user_id"; sort_key = "created_2026"
    PASSWORD_FIELD = "pw"; password_file = "/run/secrets/db"; API_KEY_ENV = "OPENAI_API_KEY"
    password = ""; api_key = "<your key>"; secret = "${SECRET}"; PASSWORD = "password"
    fields = ["username", "password", "email"]; __all__ = ["APIKeys", "AsyncAPIKeysWithRawResponse"]
    kind = hidden ? "password" : "text"
    first_pass = "coarse"; values[masked] = 0
    colours = {"pass": "green", "fail": "red"}; style = {Token: "#d0d0d0"}
    密码 = input("密码"); 密钥 = os.environ["KEY"]
    if not password:
        "A docstring."
    # The password is checked by the server, and the token is base64.
    commit = "9891f31c0ffee5a1b2c3d4e5f60718293a4b5c6d"; host = "http://localhost:8888/me@home"
"""
ORDINARY_FILES = {
    "a.sql": "select * from f join d on f.shop_key = d.shop_key\nwhere token = :token\n  and pass = 1;",
    "a.yaml": "eos_token: </s>\npad_token_id: 0\nunique_key: order_id\ntoken_limit: 4000\nid-token: write",
    "a.sh": 'TOKEN=$(cat f)\nAPI_KEY="$1"\nread -p "Password: " pw\nrun -v $PWD:/app --sort-key date --password -x',
    "requirements.txt": "tiktoken==0.5.1\ngoogle-auth>=2.1,<3",
    "package.json": '{\n  "jsonwebtoken": "9.0.0",\n  "next-auth": "^4.2.1"\n}',
    "a.md": "| Field | Meaning |\n|--|--|\n| password | Yours |\n| host | Theirs |",
}


@pytest.mark.parametrize(("path", "marked"), [(path, each) for path, cases in SECRETS.items() for each in cases])
def test_a_secret_is_masked_and_the_code_around_it_stays(workspace, path, marked):
    parts = marked.replace("»", "«").split("«")
    expected = "[masked]".join(parts[::2])
    assert shown_text(path, Part("".join(parts))) == expected
    assert Redactor(workspace.home).source(expected) == expected  # The model sees what its edit is matched against.


@pytest.mark.parametrize(("path", "text"), {"a.py": ORDINARY, **ORDINARY_FILES}.items())
def test_ordinary_code_is_left_alone(path, text):
    assert shown_text(path, Part(text)).splitlines() == text.splitlines()


def test_files_that_hold_secrets_by_their_names():
    secret = """.env-prod .env_local .env.staging prod.env prod.env.bak secrets.py app/secrets.R passwords.txt
        db_passwords.csv client_secret_12.json api_key.txt service-account.json token.json id_rsa_work
        secrets/db.yaml"""
    plain = """.env.example .env-sample env env.py credentials.py test_secrets.py tokens.py tokenizer.json
        password_reset.html docs/secrets.md secrets.example.yaml id_rsa.pub secrets/manager.py"""
    assert [name for name in (secret + " " + plain).split() if may_hold_secrets(name)] == secret.split()


PEOPLE = [("Ann Lee", 34), ("Bo Chen", 51), ("Cy Diaz", 29), ("Di Roy", 62)]
TABLE = "".join(f"{name}\t{age}\n" for name, age in PEOPLE)
DATA = {
    **dict.fromkeys(["patients.txt", "docs/patients.txt", "notes.txt", "patients", "a.dat", "a.xyz", "run.log"], TABLE),
    "data/visits/7.txt": "She came in with a cough, and was sent home.",
    "patients.json": '{"Ann Lee": 34}',
    "config/patients.json": '[{"name": "Ann Lee"}]',
    "config/wards.json": '{"all": [{"name": "Ann Lee"}]}',
    "runs.json": '{"a": {"lr": 1, "seed": 2}, "b": {"lr": 3, "seed": 4}}',
    "docs/ages.txt": TABLE.replace("\t", " "),
    "patients.xml": "<all><one>Ann Lee</one></all>",
    "patients.yaml": "".join(f"- name: {name}\n  age: {age}\n" for name, age in PEOPLE),
    "patients.md": "".join(f"| {name} | {age} |\n" for name, age in PEOPLE),
    "patients.html": "".join(f"<tr><td>{name}</td></tr>\n" for name, _ in PEOPLE),
    "dump.sql": "".join(f"INSERT INTO patients VALUES ('{name}', {age});\n" for name, age in PEOPLE),
    "deploy": f"{BEGIN}\n{RANDOM}\n{END}\n",
}
NO_DATA = {
    **dict.fromkeys(["README", "LICENSE", "notes.txt", "docs/use.txt", "data/README.md", "a.rst"], "How it works.\n"),
    **dict.fromkeys(["requirements.txt", "dev-requirements.txt", "requirements/a.txt"], "a>=1,<2\nb>=1,<2\nc>=1,<2\n"),
    **dict.fromkeys(["package.json", "tsconfig.app.json", "config.json", ".vscode/launch.json"], '{"a": 1}'),
    **dict.fromkeys(["Makefile", "Dockerfile.dev", ".gitignore", ".env.example", "pom.xml", "a.rs", "data/a.py"], ""),
    "grid.json": '{"lr": 0.01, "epochs": 5, "layers": [64, 32], "name": "small"}',
    "prompt_template.txt": "Sum up the visit in {n} words.",
    "todo.txt": "fix loader\nadd tests\nwrite docs\n",
    "bin/serve": "#!/bin/sh\n",
    "configs/data/mnist.yaml": "size: 28\n",
    "site.yml": "hosts: all\ntasks:\n- name: a\n  apt: x\n- name: b\n  copy: y\n- name: c\n  shell: z\n",
    "schema.sql": "CREATE TABLE kinds (name TEXT);\nINSERT INTO kinds VALUES ('a');\n",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(("files", "is_data"), [(DATA, True), (NO_DATA, False)])
def test_what_is_not_source_configuration_or_prose_is_data(root, files, is_data, encoding):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text, encoding, newline="\r\n")
    assert [path for path in files if holds_data(root, path) != is_data] == []
