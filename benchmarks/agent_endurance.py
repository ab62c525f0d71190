"""A long scripted conversation at 8k through `surefoot run`, with 100 kB files, seeded faults and, if asked, kills.

    python -m benchmarks.agent_endurance --steps 500
    python -m benchmarks.agent_endurance --steps 200 --kills 40

Every third step is a command that appends its own number to a ledger, so a command that ran twice shows there. The
scripted model never gives a number twice. Each step that was reported as finished must be in the transcript.
"""

import argparse
import asyncio
import json
import random
import signal
import sys
import tempfile
from asyncio.subprocess import PIPE
from collections import Counter
from contextlib import suppress
from pathlib import Path

from benchmarks.support.processes import SUREFOOT, environment, started
from tests.support.upstream import Refusal, Reply, Upstream, calls, says

WINDOW = 8192
FAULT_SHARE = 0.1


class ScriptedModel:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.issued = self.faults = 0
        self.finish = False
        self._faults_in_a_row = 0

    def __call__(self, body: dict) -> Reply | Refusal:
        if self._faults_in_a_row < 3 and self.random.random() < FAULT_SHARE:
            self.faults += 1
            self._faults_in_a_row += 1
            return self._fault()
        self._faults_in_a_row = 0
        if "Summarise the work" in json.dumps(body["messages"][-1]):
            return says(self.words(80), piece=400)
        if self.finish:
            return says("All done.")
        self.issued += 1
        reply = self._step()
        if self.random.random() < 0.1:
            reply.deltas.insert(0, {"reasoning_content": self.words(1100)})
        return reply

    def words(self, count: int) -> str:
        return " ".join("".join(self.random.choices("abcdefghijk", k=5)) for _ in range(count))

    def _step(self) -> Reply:
        if self.issued % 3 == 0:
            return calls("bash", command=f"echo {self.issued} >> ledger; cat lines.txt")
        if self.issued % 10 == 1:
            return calls("write", path=f"made/{self.issued}.txt", content=self.words(600))
        return calls("read", path=self.random.choice(["lines.txt", "minified.js"]), offset=self.random.randint(1, 20))

    def _fault(self) -> Reply | Refusal:
        broken = calls("bash", command="echo 0 >> ledger")
        broken.finish_reason = None  # a whole call, and then the connection drops: it must not run
        cut = calls("write", path="cut.txt", content="")
        cut.deltas[0]["tool_calls"][0]["function"]["arguments"] = '{"path": "cut.txt", "content": "half'
        return self.random.choice([Refusal(500, "slot crashed"), says("Half a sen", finish_reason=None), broken, cut])


class Trial:
    """One conversation, over as many processes as it takes."""

    def __init__(self, root: Path, steps: int, kills: int, seed: int) -> None:
        self.model = ScriptedModel(seed)
        self.events: list[dict] = []
        self.killed = 0
        self._root, self._steps, self._kills = root, steps, kills
        self._chance = random.Random(seed)

    async def run(self, url: str, *arguments: str) -> int:
        """One process's exit status. While kills are left, one comes soon after its first reply."""
        command = [*SUREFOOT, "run", "--json", "--upstream", url, "--max-steps", 9999, *arguments]
        place = {"cwd": self._root / "project", "env": environment(self._root / "home")}
        kill_is_due = self.killed < self._kills
        async with started(command, stdout=PIPE, stderr=None, **place) as process:
            async for line in process.stdout:
                if not line.endswith(b"\n"):  # cut off by the kill
                    break
                self.events.append(event := json.loads(line))
                if kill_is_due and event["type"] == "finished":
                    asyncio.get_running_loop().call_later(self._chance.uniform(0, 0.4), _kill, process)
                    kill_is_due = False
                steps_done = sum(event["type"] == "tool_finished" for event in self.events)
                self.model.finish = self.killed >= self._kills and steps_done >= self._steps
            return await process.wait()


def _kill(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()


async def endure(root: Path, steps: int, kills: int = 0, seed: int = 1) -> dict[str, int]:
    trial = Trial(root, steps, kills, seed)
    (project := root / "project").mkdir(exist_ok=True)
    (project / "lines.txt").write_text("\n".join(trial.model.words(10) for _ in range(1700)))
    (project / "minified.js").write_text(trial.model.words(17_000))
    async with Upstream(trial.model, window=WINDOW) as upstream:
        status = await trial.run(upstream.url, "Keep the ledger. Never delete it.")
        while status == -signal.SIGKILL:
            trial.killed += 1
            status = await trial.run(upstream.url, "--continue")
    return {"kills": trial.killed, "faults": trial.model.faults, **_audit(root, trial.events, upstream)}


def _audit(root: Path, events: list[dict], upstream: Upstream) -> dict[str, int]:
    (transcript,) = (root / "home").rglob("*.jsonl")
    said = [record["message"] for record in map(json.loads, transcript.read_text().splitlines()) if "message" in record]
    stored = {block["call_id"]: block["text"] for message in said for block in message["blocks"] if "call_id" in block}
    reported = [event for event in events if event["type"] == "tool_finished"]
    completed = {event["call"]["id"] for event in reported}
    ledger = Counter((root / "project/ledger").read_text().split())
    asked = [block for message in said for block in message["blocks"] if block.get("name") == "bash"]
    outcomes = {call["arguments"]["command"].split()[1]: stored[call["id"]] for call in asked}
    certain = {number for number, text in outcomes.items() if not text.startswith("outcome unknown")}
    return {
        "finished": events[-1].get("outcome") == "done",
        "steps": len(stored),
        "requests": len(upstream.requests),
        **Counter(f"compactions_{event['method']}" for event in events if event["type"] == "compacted"),
        "outcome_unknown": sum(text.startswith("outcome unknown") for text in stored.values()),
        "refused_for_size": upstream.refused,
        "run_twice_or_unasked": sum(count > 1 or number not in outcomes for number, count in ledger.items()),
        "completed_steps_lost": len(completed - stored.keys()) + len(certain - ledger.keys()),
        "requests_without_the_task": sum("Never delete it." not in json.dumps(body) for body in upstream.requests),
    }


def sound(result: dict[str, int]) -> bool:
    failures = ("refused_for_size", "run_twice_or_unasked", "completed_steps_lost", "requests_without_the_task")
    return bool(result["finished"]) and not any(result[name] for name in failures)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--kills", type=int, default=0)
    parser.add_argument("--seed", type=int, default=1)
    with tempfile.TemporaryDirectory() as folder:
        result = asyncio.run(endure(Path(folder), **vars(parser.parse_args())))
    print(json.dumps(result, indent=2))
    sys.exit(not sound(result))
