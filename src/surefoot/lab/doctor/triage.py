"""Reads a llama.cpp server's log once, in constant memory."""

from collections import Counter
from collections.abc import Callable
from typing import BinaryIO

from surefoot.lab.doctor.scan import Match, quote, scan
from surefoot.lab.doctor.signatures import LINES, SIGNATURES, Diagnosis, finding
from surefoot.lab.doctor.trends import Drafts, Prefills, Request, Run

_GPU_BACKENDS = (b"CUDA :", b"ROCm :", b"Metal :", b"MTL :", b"SYCL :", b"Vulkan :")


def diagnose_log(log: BinaryIO) -> Diagnosis:
    triage = _Triage()
    readers: dict[str, Callable[[Match], None]] = {
        line.means: getattr(triage, line.means) for line in LINES if line.means not in SIGNATURES
    }
    seen: Counter[str] = Counter()
    for line, match in scan(log):
        if read := readers.get(line.means):
            read(match)
        else:
            seen[line.text] += 1
            if seen[line.text] >= line.times:
                triage.report(line.means, match, 1 if seen[line.text] > line.times else line.times)
    return triage.finish()


class _Triage:
    """Gathers lines into requests, and requests into runs of the server.

    Builds differ in the order of a request's closing lines, and old ones give the timings no task number. But one
    thread prints them together, so a request ends when the next is launched, or when one of its lines comes again.
    """

    def __init__(self) -> None:
        self._request = Request()
        self._requests = 0
        self._run, self._earlier_run = Run(), Run()
        self._drafts, self._prefills = Drafts(), Prefills()
        self._evidence: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self._generic_build = False

    def build(self, match: Match) -> None:
        self._end_run()
        self._run.build = f"{match[1].decode()} ({match[2].decode()})"

    def model(self, match: Match) -> None:
        self._end_run()
        self._run.model = match[1].decode("utf-8", "replace").replace("\\", "/").rpartition("/")[2]

    def features(self, match: Match) -> None:
        features = match[1]
        on_gpu = any(backend in features for backend in _GPU_BACKENDS)
        self._generic_build = b"SSE3 = 1" in features and b"AVX2 = 1" not in features and not on_gpu

    def launch(self, _: Match) -> None:
        self._end_request()

    def timing(self, match: Match) -> None:
        if match.string.endswith(b"prompt ", 0, match.start()):
            if self._request.evaluated:
                self._end_request()
            self._request.evaluated = int(match[2])
        else:
            if self._request.generated:
                self._end_request()
            self._request.generated, self._request.decode_ms = int(match[2]), float(match[1])

    def release(self, match: Match) -> None:
        if self._request.held:
            self._end_request()
        self._request.held = int(match[1])
        if match[2]:
            self.report("overflow", match)

    def acceptance(self, match: Match) -> None:
        if self._request.acceptance_line:
            self._end_request()
        request = self._request
        request.accepted, request.drafted, request.acceptance_line = int(match[1]), int(match[2]), match

    def draft_step(self, match: Match) -> None:
        """Only in verbose logs. The request's own total, where the build prints one, replaces the sum."""
        if self._request.acceptance_line:
            self._end_request()
        self._request.accepted += int(match[1])
        self._request.drafted += int(match[2])
        self._request.restores += bool(match[3])

    def rollback(self, _: Match) -> None:
        self._request.restores += 1

    def report(self, name: str, evidence: Match | str | None, times: int = 1) -> None:
        if evidence is not None:
            self._counts[name] += times
            if name not in self._evidence:
                self._evidence[name] = evidence if isinstance(evidence, str) else quote(evidence)

    def finish(self) -> Diagnosis:
        self._end_run()
        observations = [f"requests read: {self._requests}" if self._requests else "the log holds no request timings"]
        if self._generic_build:  # no finding, because the log does not say what its CPU has
            observations.append(f"the engine was built without AVX2. {SIGNATURES['vector-instructions'].fix}")
        findings = (
            finding(name, evidence + (f"\nseen {self._counts[name]} times" if self._counts[name] > 1 else ""))
            for name, evidence in self._evidence.items()
        )
        return Diagnosis(tuple(observations), tuple(findings))

    def _end_request(self) -> None:
        request, self._request = self._request, Request()
        if request.evaluated or request.generated:
            self._requests += 1
            self._run.time(request)
            self.report("repeated-prefill", self._prefills.repeated(request))
        if request.drafted:
            collapse = self._drafts.collapse(request)
            self.report("acceptance-collapse", collapse)
            if not collapse or request.restores:
                self.report("low-acceptance", self._drafts.waste(request))

    def _end_run(self) -> None:
        self._end_request()
        self._drafts, self._prefills = Drafts(), Prefills()
        if self._run.speeds:
            self.report("throughput-fall", self._run.fall_from(self._earlier_run))
            self._earlier_run, self._run = self._run, Run()
