"""Which files are source, configuration or prose. Every other file is data, whose rows need the user's approval."""

import re
from collections import Counter
from enum import Enum, auto
from functools import lru_cache
from pathlib import Path
from posixpath import splitext

from jupyter_wes.base.text import clean_text
from jupyter_wes.privacy.credentials import words_of
from jupyter_wes.syntax.document import UnreadableError, decode


class FileKind(Enum):
    SOURCE = auto()
    CONFIGURATION = auto()  # Shell scripts too, whose secrets need no quotes.
    PROSE = auto()


_ENDINGS = {
    FileKind.SOURCE: """
        py pyi pyx pxd pxi pyw ipy ipynb smk r jl java kt kts scala sbt groovy gradle clj cljs js jsx mjs cjs ts tsx mts
        cts vue svelte astro html htm css scss sass less styl c h cc cpp cxx hh hpp hxx cu cuh cl m mm cs fs vb go rs
        swift zig nim dart rb erb php pl pm lua tcl hs ml mli ex exs erl elm lisp el scm rkt f for f77 f90 f95 f03 asm s
        v sv vhd sol stan jags bugs sas do ado sps nf wdl cwl proto thrift graphql gql prisma glsl wgsl hlsl j2 jinja
        jinja2 mako ejs hbs mustache twig liquid pug jsp tpl tmpl xsl xslt xsd lark g4 pyt sage qml awk vim feature
        sql ddl hql cql cypher rq sparql dot gv mmd puml ui qss""",
    FileKind.CONFIGURATION: """
        toml ini cfg conf config cnf properties yaml yml jsonc json5 jsonnet hcl tf nix bzl bazel cmake mk mak make in
        ac am dockerfile service spec lock mod cff rc gin mplstyle rproj csproj sln plist cabal gemspec example sample
        template dist env sh bash zsh fish ksh ps1 psm1 bat cmd slurm sbatch pbs sge lsf http patch diff""",
    FileKind.PROSE: "md markdown mdx mdc myst mnb qmd rmd rnw rd rst adoc asciidoc org tex sty cls bib typ",
}
_KINDS = {f".{ending}": kind for kind, endings in _ENDINGS.items() for ending in endings.split()}
_BUILD_FILE = re.compile(
    r"(?:gnumake|make|just|snake|docker|container|proc|pip|gem|rake|jenkins|vagrant|brew|caddy)file(?:\..*)?|build"
    r"|workspace|description|namespace|codeowners|makevars|configure|crontab|py\.typed|\.[\w-]*(?:rc|ignore|config|version)"
    r"|\.(?:git\w+|flake8|rprofile|lintr|style\.yapf|clang-\w+|mailmap|tool-versions|env[._-].*)"
    r"|(?:.*[._-])?(?:requirements|constraints)(?:[._-].*)?\.txt|(?:cmakelists|robots|runtime|apt|packages)\.txt"
)
_DOCUMENT = re.compile(
    r"(?:readme|changes|changelog|history|news|todo|install|licen[cs]e|copying|notice|authors|contributing|version"
    r"|release[_-]?notes)(?:[._-].*)?|notes?|llms|usage|help|instructions|design|plan|spec|roadmap|faq|conventions|style"
    r"|\.?\w*rules|guidelines|(?:.*[._-])?(?:prompt|template|instructions|guide|todo)(?:[._-]\D*)?"
)
_SETTINGS = re.compile(
    r"\..*|.*(?:config|settings|schema|manifest|params|options|openapi|swagger).*|package(?:-lock)?|composer|deno|bower"
    r"|angular|nx|turbo|lerna|biome|renovate|vercel|netlify|firebase|cdk|babel|jest|project|app|kernel|install|plugin"
    r"|launch|tasks|extensions|devcontainer|overrides|codemeta|conf|cfg|pom|build|web|ivy|logback.*|log4j.*|beans"
    r"|persistence|checkstyle|.*context|(?:docker-)?compose.*|environment.*|mkdocs|dvc|_.*"
)
_SETTINGS_FOLDERS = re.compile(r"(?:^|/)(?:\.[^/]+|conf|configs?|settings|schemas?|locales?|i18n)/")
_SETTING = re.compile(
    r"\b(?:lr|epochs?|batch|seed|layers?|dropout|optimizer|hidden|dim|depth|threshold|alpha|beta|gamma|decay|steps|model"
    r"|host|port|url|endpoint|timeout|retries|path|dir|folder|debug|verbose|enabled?|workers|device|schema|version|indent"
    r"|theme|format|max|min|num|n|use|log|output|input|database|db|learning)\b"
)
_JSON_KEY = re.compile(r'"([^"\n]*)"\s*:')
_SMALL = 2000  # Characters, as of settings that were written by hand.
_DOCUMENT_FOLDERS = re.compile(r"(?:^|/)(?:docs?|documentation|notes|manual|prompts|templates|\.[^/]+)/")
_DATA_FOLDERS = re.compile(r"(?:^|/)(?:data|datasets?|fixtures|testdata|cassettes|mlruns|wandb)/")
_MAY_HOLD_ROWS = (".txt", ".md", ".json", ".yaml", ".yml", ".sql", ".html", ".htm")
_SAMPLE = 8000  # Characters at the start of a file, by which it is judged.
_FEWEST_ROWS = 3
_MOSTLY = 0.8
_SEPARATORS = tuple(map(re.compile, ("\t", r",(?! )", r";(?! )", r"\|", r"(?<=\S) {2,}(?=\S)")))
# For a header with one row, or a row alone: not what a sentence has, as in `1,000`, or two spaces after its end.
_SURE_SEPARATORS = tuple(map(re.compile, ("\t", r",(?! |\d{3}\b|$)", r";(?! |$)", r"\|")))
_NUMBER_FIELD = re.compile(r" -?\d[\d.]*(?: |$)")
_QUOTED_FIELD = re.compile(r'(?<![^,;\t|])"(?:[^"]|"")*+"(?![^,;\t|])')
_YAML_KEY = re.compile(r"(?m)^[ -]*([\w ]+):")
_SQL_ROW = re.compile(r"(?im)^\s*(?:insert into\b.*\bvalues\s*\(.*|\((?:\d|').*\)[,;]|.*\t.*\t.*)$")
_SENTENCE = re.compile(r"\b(?:[^\W\d]++,? ){3}[^\W\d]|^[-*#] |[a-z][.!:]$|[\u3040-\u9fff]{8}")


def kind_by_name(path: str) -> FileKind | None:
    path = path.lower()
    name = path.rpartition("/")[2]
    stem, ending = splitext(name)
    if ending in _KINDS:
        return _KINDS[ending]
    if _BUILD_FILE.fullmatch(name) or (ending == ".txt" and "/requirements/" in f"/{path}"):
        return FileKind.CONFIGURATION
    if ending in (".json", ".xml"):
        return FileKind.CONFIGURATION if _is_settings(path, stem) else None
    is_in_documents = ending == ".txt" and _DOCUMENT_FOLDERS.search(path) and not _DATA_FOLDERS.search(path)
    return FileKind.PROSE if ending in ("", ".txt") and (_DOCUMENT.fullmatch(stem) or is_in_documents) else None


def is_data(path: str, text: str) -> bool:
    """By its name, and where that allows either, by how it starts."""
    path = path.lower()
    stem, ending = splitext(path.rpartition("/")[2])
    sample = text[:_SAMPLE]
    kind = kind_by_name(path)
    if kind is None and ending == ".json":
        return bool(_DATA_FOLDERS.search(path)) or not _reads_as_settings(text)
    if kind is None:
        return bool(ending) or not sample.startswith("#!")
    if ending in (".yaml", ".yml"):
        return not _is_settings(path, stem) and (bool(_DATA_FOLDERS.search(path)) or _lists_records(sample))
    if ending == ".json":
        # Under a name that does not say settings, the list may also stand under a key.
        opening = r"\s*\[\s*[\[{]" if _SETTINGS.fullmatch(stem) else r'\s*(?:\{\s*"[^"]*":\s*)?\[\s*[\[{]'
        return re.match(opening, sample) is not None and not path.startswith(".")
    if ending == ".sql":
        rows = _SQL_ROW.findall(sample)
        return len(rows) >= _FEWEST_ROWS and 2 * sum(map(len, rows)) > len(sample)
    if ending in (".html", ".htm"):
        return sample.count("<tr") > _FEWEST_ROWS and not re.search(r"\{[{%]|<(?:script|form|h1)", sample)
    if ending == ".md" and (_DOCUMENT.fullmatch(stem) or _DOCUMENT_FOLDERS.search(path)):
        return False
    if ending not in _MAY_HOLD_ROWS or kind != FileKind.PROSE or stem == "readme":
        return False
    return is_table(sample) or (ending == ".txt" and _is_spaced_table(sample))


def holds_data(root: Path, path: str) -> bool:
    """Like `is_data`, for a file that has not been read."""
    by_name = _is_data_by_name(path)
    return is_data(path, start_of(root / path)) if by_name is None else by_name


@lru_cache(maxsize=50_000)  # A search asks of every file.
def _is_data_by_name(path: str) -> bool | None:
    ending = splitext(path)[1].lower()
    is_known = kind_by_name(path) is not None
    needs_text = ending in _MAY_HOLD_ROWS if is_known else ending in ("", ".json")
    return None if needs_text else not is_known


def passed_over_text(passed_over: set[str]) -> list[str]:
    """Of what a walk has left out as too many of a kind, that which may not be data: a folder, or text."""
    return sorted(path for path in passed_over if path.endswith("/") or kind_by_name(path))


def start_of(file: Path) -> str:
    """Empty for what is no text file."""
    try:
        if not file.is_file():
            return ""
        with file.open("rb") as opened:
            data = opened.read(4 * _SAMPLE)
        if len(data) == 4 * _SAMPLE and b"\0" not in data:
            data = data.rpartition(b"\n")[0] or data  # Not within a character.
        return clean_text(decode(data).text)[:_SAMPLE]
    except (OSError, UnreadableError):
        return ""


def is_table(text: str) -> bool:
    """Whether most lines are cut alike into fields."""
    lines = [_QUOTED_FIELD.sub("x", line.strip()) for line in text[:_SAMPLE].split("\n") if line.strip()]
    for separator in _SEPARATORS if len(lines) >= _FEWEST_ROWS else _SURE_SEPARATORS if lines else ():
        cuts, rows = Counter(len(separator.findall(line)) for line in lines).most_common(1)[0]
        if cuts and rows >= _MOSTLY * len(lines):
            return True
    return False


def _is_spaced_table(text: str) -> bool:
    """Single spaces cut a sentence too, so each row must also have a number."""
    lines = [line for line in text.split("\n") if line.strip()]
    widths = Counter(len(line.split()) for line in lines if _NUMBER_FIELD.search(line) and line[0] not in "-*")
    return any(width > 2 and rows >= max(_FEWEST_ROWS, _MOSTLY * (len(lines) - 1)) for width, rows in widths.items())


def is_sentences(text: str) -> bool:
    """Whether a file that its name makes data reads as a document."""
    lines = [line for line in text[:_SAMPLE].split("\n") if line.strip()]
    in_sentences = sum(len(line) for line in lines if _SENTENCE.search(line))
    return (
        2 * in_sentences > sum(map(len, lines)) and not is_table(text) and not text.lstrip().startswith(("{", "[", "<"))
    )


def _is_settings(path: str, stem: str) -> bool:
    if _SETTINGS_FOLDERS.search(path):
        return True
    return _SETTINGS.fullmatch(stem) is not None and ("config" in stem or not _DATA_FOLDERS.search(path))


def _reads_as_settings(text: str) -> bool:
    """A small JSON object with no key twice, as records would have, and a good share of the usual names."""
    keys = _JSON_KEY.findall(text)
    usual = [key for key in keys if _SETTING.search(words_of(key))]
    is_small_object = len(text) <= _SMALL and text.lstrip().startswith("{")
    return is_small_object and len(set(keys)) == len(keys) and 2 * len(usual) >= max(len(keys), 1)


def _lists_records(yaml: str) -> bool:
    """Whether it is a list of flat entries that all have the same keys."""
    keys = Counter(_YAML_KEY.findall(yaml))
    entries = len(re.findall(r"(?m)^ {0,4}- [\w{]", yaml))
    in_all = sum(count for count in keys.values() if entries - 1 <= count <= entries)
    return entries >= _FEWEST_ROWS and in_all >= max(_MOSTLY * keys.total(), 2 * entries - 2)
