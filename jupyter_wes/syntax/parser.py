"""tree-sitter under a deadline: a size limit is not enough, as some input takes quadratic time."""

import time
from typing import cast

from tree_sitter import Node, Parser, Point
from tree_sitter_language_pack import SupportedLanguage, get_language

from jupyter_wes.syntax.document import UnreadableError

PARSE_SECONDS = 5
_CHUNK_BYTES = 8192


class FileParser:
    """Parses the parts of one file, which share one deadline."""

    def __init__(self, language: str) -> None:
        self.language = get_language(cast(SupportedLanguage, language))
        self._parser = Parser(self.language)
        self._seconds_left: float = PARSE_SECONDS

    def parse(self, source: bytes) -> Node:
        # CPU time, so that a busy machine skips no file that an idle one would index.
        deadline = time.thread_time() + self._seconds_left

        def read(offset: int, _: Point) -> bytes:
            return source[offset : offset + _CHUNK_BYTES] if time.thread_time() < deadline else b""

        tree = self._parser.parse(read)
        self._seconds_left = deadline - time.thread_time()
        if self._seconds_left <= 0:
            raise UnreadableError(f"took more than {PARSE_SECONDS} s to parse")
        return tree.root_node
