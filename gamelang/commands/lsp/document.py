"""The text of an open file, and the conversion between its indices and an editor's positions.

pygls can convert positions too, but it also ends a line at a form feed or U+2028, which editors do not.
"""

import re
from bisect import bisect_right
from functools import cached_property
from pathlib import Path

from lsprotocol import types
from pygls.workspace import PositionCodec

_LINE_END = re.compile(r"\r\n|\r|\n")
_WORD = re.compile(r"[^\W\d]\w*")
_TEXT_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*"?|#.*')


class Document:
    """One version of a file.

    Attributes:
        uri: The editor's name for it.
        path: Where it is saved, or would be.
        text: Its text for the compiler, with `\\n` ending each line. Every character keeps its index.
        line_ending: What ends its first line in the editor.
        codec: Counts columns in the units that the editor chose, which are usually those of UTF-16.
    """

    def __init__(self, uri: str, path: Path, text: str, codec: PositionCodec) -> None:
        self.uri = uri
        self.path = path
        self.codec = codec
        self.text = re.sub("^\ufeff", " ", text.replace("\r\n", " \n").replace("\r", "\n"))
        first_ending = _LINE_END.search(text)
        self.line_ending = first_ending[0] if first_ending else "\n"
        self._as_typed = text

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(ending.end() for ending in _LINE_END.finditer(self._as_typed))]

    def _line(self, number: int) -> str:
        start = self._line_starts[number]
        ending = _LINE_END.search(self._as_typed, start)
        return self._as_typed[start : ending.start() if ending else None]

    def index(self, position: types.Position) -> int:
        """Returns the index of the character at a position. One past the end of a line stands for that end."""
        if position.line >= len(self._line_starts):
            return len(self.text)
        index = self._line_starts[position.line]
        units = 0
        for character in self._line(position.line):
            units += self.codec.client_num_units(character)
            if units > position.character:
                break
            index += 1
        return index

    def position(self, index: int) -> types.Position:
        """Returns the position of the character at an index."""
        line = bisect_right(self._line_starts, index) - 1
        before = self._as_typed[self._line_starts[line] : index]
        return types.Position(line, len(before) if before.isascii() else self.codec.client_num_units(before))

    def range(self, start: int, end: int) -> types.Range:
        """Returns the positions of the characters from `start` up to `end`."""
        return types.Range(self.position(start), self.position(end))

    def differs_from(self, text: str) -> bool:
        """Returns whether a text is not what the editor holds."""
        return text != self._as_typed

    def word_at(self, index: int) -> tuple[int, str]:
        """Returns the start and the text of the name that touches an index, or else that index and ""."""
        for word in self._matches_on_line(_WORD, index):
            if word.start() <= index <= word.end():
                return word.start(), word[0]
        return index, ""

    def is_code(self, index: int) -> bool:
        """Returns whether a cursor at an index is outside any comment or quoted text."""
        for match in self._matches_on_line(_TEXT_OR_COMMENT, index):
            is_closed = len(match[0]) > 1 and match[0][0] == match[0][-1] == '"'
            if match.start() < index < match.end() + (not is_closed):
                return False
        return True

    def _matches_on_line(self, pattern: re.Pattern[str], index: int) -> list[re.Match[str]]:
        start = self.text.rfind("\n", 0, index) + 1
        end = self.text.find("\n", index)
        return list(pattern.finditer(self.text, start, len(self.text) if end < 0 else end))
