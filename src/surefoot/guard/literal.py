"""Reads JSON as models write it: any quotes, bare keys, stray commas, raw newlines, Python's literals.

Unlike a general repair library it closes nothing and guesses nothing: text that ends early, or that has two readings,
raises a `Fault`.
"""

import json
import math
import re
from typing import Any

from surefoot.guard.faults import Fault
from surefoot.messages import Json

MAX_DEPTH = 100

_BLANK = re.compile(r"(?:\s+|//[^\n]*|/\*[^*]*\*/)*+")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,999})(\.[0-9]+)?([eE][-+]?[0-9]+)?(?![\w.])")
_WORD = re.compile(r"[\w$-][\w$.-]*")
_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}
_BRACKETS = {"[": "]", "(": ")"}

_QUOTE = re.compile(r"""<\|"\|>|<escape>|“|r?(?:\"\"\"|'''|"|')""")
_VERBATIM_QUOTES = ('<|"|>', "<escape>")  # Gemma escapes nothing between these
_STRING_BODY = {
    opener: re.compile(rf"((?:[^{closer[0]}\\]++|\\.|(?!{closer}){closer[0]})*+){closer}", re.DOTALL)
    for opener, closer in [('"', '"'), ("'", "'"), ('"""', '"""'), ("'''", "'''"), ("“", "”")]
}
_JSON_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_PYTHON_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|U000[0-9a-fA-F]{5}|.)", re.DOTALL)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "\\": "\\", "/": "/", '"': '"', "'": "'"}
_DRIVE_PATH = re.compile(r"[A-Za-z]:(?:\\[\w.-]++)++")
_WINDOWS_PATH = re.compile(r"(?<!\w)[A-Za-z]:\\(?![nt]\s)|\A[\w.]+(?:\\[\w.-]+)+\Z")


class Literals:
    """A cursor over text. `loose` says whether anything that it has read was not strict JSON."""

    def __init__(self, text: str, position: int = 0, *, python: bool = False) -> None:
        self.text = text
        self.position = position
        self.loose = False
        self._python = python

    def take(self, token: str) -> bool:
        """Step over the token if it comes next."""
        self._skip_blank()
        found = self.text.startswith(token, self.position)
        if found:
            self.position += len(token)
        return found

    def value(self, depth: int = 0) -> Any:
        if depth > MAX_DEPTH:
            raise Fault("malformed_call", "The arguments are nested too deeply.")
        if self.take("{"):
            return self._doubled(depth) if self._comes("{") else self.members(":", "}", depth)
        for opener, closer in _BRACKETS.items():
            if self.take(opener):
                self.loose |= opener == "("
                return self._items(closer, depth)
        if quote := _QUOTE.match(self.text, self.position):
            return self._string(quote)
        return self._scalar()

    def members(self, separator: str, closer: str, depth: int = 0) -> Json:
        """The pairs up to `closer`: an object's, or a Python call's keyword arguments."""
        members: Json = {}
        while not self.take(closer):
            key = self._key()
            if not self.take(separator):
                raise self._unexpected()
            value = self.value(depth + 1)
            if members.setdefault(key, value) != value:
                raise Fault("malformed_call", f"{key[:80]!r} is given twice.")
            # Only the envelope's brace is missing, after arguments that are whole.
            if depth == 0 and key == "arguments" and isinstance(value, dict) and self._comes("</tool_call>"):
                self.loose = True
                break
            self._separator(closer, comma_optional=True)
        return members

    def _doubled(self, depth: int) -> Any:
        """Some templates show their example in doubled braces, and models copy that."""
        value, self.loose = self.value(depth + 1), True
        self.take("}")
        return value

    def _items(self, closer: str, depth: int) -> list[Any]:
        items = []
        while not self.take(closer):
            items.append(self.value(depth + 1))
            self._separator(closer, comma_optional=isinstance(items[-1], dict))
        return items

    def _separator(self, closer: str, *, comma_optional: bool) -> None:
        end_of_value = self.position
        if self.take(","):
            self.loose |= self._comes(closer)
        elif not self._comes(closer):
            if not comma_optional or self.position == end_of_value or not self._comes(('"', "{")):
                raise self._unexpected()
            self.loose = True

    def _key(self) -> str:
        if quote := _QUOTE.match(self.text, self.position):
            return self._string(quote)
        if not (word := _WORD.match(self.text, self.position)):
            raise self._unexpected()
        self.position, self.loose = word.end(), True
        return word[0]

    def _scalar(self) -> Any:
        if number := _NUMBER.match(self.text, self.position):
            value = float(number[0]) if number.lastindex else int(number[0])
            if isinstance(value, int) or math.isfinite(value):
                self.position = number.end()
                return value
        word = _WORD.match(self.text, self.position)
        if not word or word[0].lower() not in _CONSTANTS:
            raise self._unexpected()
        self.position = word.end()
        self.loose |= word[0] not in ("true", "false", "null")
        return _CONSTANTS[word[0].lower()]

    def _string(self, quote: re.Match[str]) -> str:
        opener = quote[0]
        self.loose |= opener != '"'
        if opener in _VERBATIM_QUOTES:
            if (end := self.text.find(opener, quote.end())) < 0:
                raise Fault("cut_call")
            self.position = end + len(opener)
            return self.text[quote.end() : end]
        if not (body := _STRING_BODY[opener.removeprefix("r")].match(self.text, quote.end())):
            raise Fault("cut_call")
        self.position = body.end()
        if opener.startswith("r"):
            return body[1]
        try:
            text: str = json.loads(f'"{body[1]}"')
        except ValueError:
            self.loose = True
            text = _unescape(body[1], _PYTHON_ESCAPE if self._python or opener != '"' else _JSON_ESCAPE)
        return _whole_characters(text)

    def _comes(self, token: str | tuple[str, ...]) -> bool:
        self._skip_blank()
        return self.text.startswith(token, self.position)

    def _skip_blank(self) -> None:
        if blank := _BLANK.match(self.text, self.position):
            self.position = blank.end()
            self.loose |= "/" in blank[0]

    def _unexpected(self) -> Fault:
        word = _WORD.match(self.text, self.position)
        if (word.end() if word else self.position) >= len(self.text):
            return Fault("cut_call")
        near = self.text[max(0, self.position - 20) : self.position + 20]
        return Fault("malformed_call", f"The arguments are not valid JSON near {near!r}.")


def read_literal(text: str) -> Any:
    """The one value that the text holds."""
    literals = Literals(text)
    value = literals.value()
    if text[literals.position :].strip():
        raise Fault("malformed_call", "There is text after the value.")
    return value


def _unescape(body: str, escape: re.Pattern[str]) -> str:
    """An unknown escape keeps its backslash, as in a regular expression that the model did not escape."""
    codes = set(escape.findall(body))
    if unknown := {code for code in codes if len(code) == 1 and code not in _ESCAPES}:
        if codes - unknown <= {"b"} or _DRIVE_PATH.fullmatch(body):  # no backspace is meant, nor a line break in a path
            return body
        doubtful = "bfnrt" if _WINDOWS_PATH.search(body) else "bf"
        if not codes.isdisjoint(doubtful):
            raise Fault("malformed_call", "A string has unescaped backslashes. Write each one as \\\\.")
    return escape.sub(lambda m: chr(int(m[1][1:], 16)) if len(m[1]) > 1 else _ESCAPES.get(m[1], m[0]), body)


def _whole_characters(text: str) -> str:
    """Join surrogate pairs. Half of one cannot be sent on as UTF-8."""
    try:
        return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeError:
        raise Fault("malformed_call", "A string has half of a \\u escape pair.") from None
