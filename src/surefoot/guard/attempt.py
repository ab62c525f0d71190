"""One reply from the model: what of it may be shown as it arrives, and the verdict when it ends."""

from itertools import groupby

from surefoot.guard.faults import Fault, Kind
from surefoot.guard.formats import Draft, read_arguments
from surefoot.guard.repair import Toolbox, identity
from surefoot.guard.repetition import LoopWatch
from surefoot.guard.scanner import Delta, Scanner
from surefoot.messages import CallDelta, Conversation, Finished, TextDelta, ThinkingDelta, ToolCall

_MOST_IDENTICAL_CALLS = 32
_REMOVALS = {"think": "reasoning_in_text", "unthink": "reasoning_in_text"}


class CallPieces:
    """Joins the pieces of the calls that the server parsed."""

    def __init__(self) -> None:
        self._calls: dict[int, tuple[list[str], list[str]]] = {}
        self._last = ("", "")
        self.identical = 0  # how many finished calls in a row, at the end, are the same

    def add(self, piece: CallDelta) -> None:
        if piece.index not in self._calls:
            if self._calls:
                name, arguments = map("".join, next(reversed(self._calls.values())))
                self.identical = self.identical + 1 if arguments and (name, arguments) == self._last else 1
                self._last = name, arguments
            self._calls[piece.index] = [], []
        names, pieces = self._calls[piece.index]
        if piece.name:
            names.append(piece.name)
        pieces.append(piece.arguments)

    def joined(self) -> list[tuple[str, str]]:
        return [("".join(name), "".join(arguments)) for name, arguments in self._calls.values()]


class Attempt:
    def __init__(self, conversation: Conversation, request: str, *, opens_reasoning: bool) -> None:
        self.finished: Finished | None = None
        self.hopeless = False  # nothing that the model may still write can help
        self.fault: Fault | None = None  # why it was turned down
        self.repairs: list[str] = []
        self._conversation = conversation
        self._toolbox = Toolbox(conversation.tools, conversation.tool_choice)
        self._scanner = self._new_scanner("</think>" if opens_reasoning else "")
        self._pieces = CallPieces()
        self._text_watch, self._thought_watch = LoopWatch(request), LoopWatch(request)
        self._content: list[str] = []
        self._thoughts: list[Delta] = []  # the reasoning that the server told apart
        self._scanned: list[Delta] = []

    @property
    def text(self) -> str:
        return "".join(delta.text for delta in self._scanned if isinstance(delta, TextDelta))

    @property
    def reasoning(self) -> str:
        return "".join(delta.text for delta in self._thoughts + self._scanned if isinstance(delta, ThinkingDelta))

    @property
    def characters(self) -> int:
        calls = sum(len(arguments) for _, arguments in self._pieces.joined())
        return sum(map(len, self._content)) + sum(len(delta.text) for delta in self._thoughts) + calls

    def failed_with(self, kind: Kind) -> bool:
        return self.fault is not None and self.fault.kind == kind

    def feed(self, raw: Delta | CallDelta) -> list[Delta]:
        if isinstance(raw, CallDelta):
            self._pieces.add(raw)
            self.hopeless = self._pieces.identical >= _MOST_IDENTICAL_CALLS
            return []
        take = self._take_text if isinstance(raw, TextDelta) else self._take_thought
        watch = self._text_watch if isinstance(raw, TextDelta) else self._thought_watch
        deltas: list[Delta] = []
        position = 0
        while position < len(raw.text) and not self.hopeless:
            piece = raw.text[position : position + watch.room]
            position += len(piece)
            deltas += take(piece)
            if watch.add(piece) and watch.certain(
                in_code=self._scanner.markdown.in_fence, in_call=self._scanner.holding
            ):
                self.hopeless, self.fault = True, Fault("loop")
        return deltas

    def _take_text(self, text: str) -> list[Delta]:
        self._content.append(text)
        deltas = self._scanner.feed(text)
        self._scanned += deltas
        return deltas

    def _take_thought(self, text: str) -> list[Delta]:
        if not self._thoughts and not self._content:  # the server splits the reasoning off after all
            self._scanner = self._new_scanner()
        self._thoughts.append(ThinkingDelta(text))
        return self._thoughts[-1:]

    def flush(self) -> list[Delta]:
        """The text that was held back, and turned out to be prose."""
        deltas = self._scanner.finish(cut=not self.finished or self.finished.stop_reason == "max_tokens")
        self._scanned += deltas
        return deltas

    def reread(self) -> None:
        """Take the text before a lone `</think>` for reasoning. It is of use only if that text has not gone out."""
        removed, content = self._scanner.removed, "".join(self._content)
        if "unthink" not in removed or "think" in removed:
            return
        closer = removed["unthink"]
        is_trailing_debris = self._thoughts and content.rstrip().endswith(closer)
        if not is_trailing_debris:
            self._scanner = self._new_scanner(closer)
            self._scanned = self._scanner.feed(content) + self._scanner.finish()
            self.repairs.append("reasoning_in_text")

    def judge(self) -> list[ToolCall]:
        """The reply's valid calls, which may be none. Raises a `Fault` if the model must be asked again."""
        stop_reason = self.finished.stop_reason if self.finished else "end_turn"
        cut = stop_reason == "max_tokens"
        if self.fault:
            raise self.fault
        self.repairs += [_REMOVALS.get(role, "stray_tags") for role in self._scanner.removed]
        if calls := self._calls(cut=cut, interrupted=cut or stop_reason == "stop_sequence"):
            return calls
        if cut and (self._text_watch.suspect() or self._thought_watch.suspect()):
            raise Fault("loop")
        if not {"closer", "inner", "result"}.isdisjoint(self._scanner.removed):
            raise Fault("debris")
        if not self.text and self.reasoning.strip():
            raise Fault("reasoning_only")
        if not self.text and not (cut or self._conversation.prefill or stop_reason == "stop_sequence"):
            raise Fault("empty")
        if self._conversation.tools and self._conversation.tool_choice.mode == "required":
            raise Fault("missing_call")
        return []

    def _calls(self, *, cut: bool, interrupted: bool) -> list[ToolCall]:
        parsed = self._pieces.joined()
        if self.hopeless:  # it was stopped as one more repeat began
            parsed.pop()
        if parsed and cut:  # some servers close the JSON of a call that the limit cut
            raise Fault("cut_call")
        calls = [self._toolbox.mend(draft, self.repairs) for call in parsed for draft in self._drafts(*call)]
        if fault := self._scanner.fault:
            if not calls:
                raise Fault("cut_call") if cut and fault.kind == "malformed_call" else fault
            self.repairs.append("stray_tags")
        elif drafts := self._scanner.drafts or ([] if calls or interrupted else self._drafts_in_reasoning()):
            if interrupted and not drafts[-1].closed:
                raise Fault("cut_call")
            calls = self._rescued(drafts, calls) + calls
        distinct = [next(same) for _, same in groupby(calls, identity)]
        if len(distinct) < len(calls):
            self.repairs.append("repeated_call")
        if len(distinct) > 1 and not self._conversation.tool_choice.parallel:
            self.repairs.append("extra_calls")
            return distinct[:1]
        return distinct

    def _drafts(self, name: str, arguments: str) -> list[Draft]:
        values, loose = read_arguments(arguments)
        if loose:
            self.repairs.append("loose_json")
        if len(values) > 1:
            self.repairs.append("joined_calls")
        return [Draft(name, value) for value in values if value != {}] or [Draft(name, {})]

    def _drafts_in_reasoning(self) -> list[Draft]:
        """Only calls that end the reasoning of a reply with no answer. Any other is a draft that the model dropped."""
        if self.text:
            return []
        scanner = self._new_scanner()
        scanner.feed(self.reasoning)
        scanner.finish()
        return [] if scanner.fault else scanner.drafts[scanner.drafts_before_prose :]

    def _rescued(self, drafts: list[Draft], parsed: list[ToolCall]) -> list[ToolCall]:
        """Tagged formats write every value as text, so reading its type is no repair of its own."""
        repairs: list[str] = []
        echoes = {identity(call) for call in parsed}
        calls = [call for draft in drafts if identity(call := self._toolbox.mend(draft, repairs)) not in echoes]
        source = "call_in_text" if self._scanner.drafts else "call_in_reasoning"
        self.repairs += [
            source if calls else "echoed_call",
            *(repair for repair in repairs if repair != "stringified_value"),
        ]
        return calls

    def _new_scanner(self, closer: str = "") -> Scanner:
        expects_calls = self._conversation.tools and self._conversation.reply_schema is None
        return Scanner(self._toolbox if expects_calls else None, closer)
