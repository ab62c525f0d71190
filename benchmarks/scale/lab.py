"""The lab's commands, and those that list and manage what is installed."""

import json
import shutil
from pathlib import Path

from benchmarks.scale.inputs import transcript
from benchmarks.scale.stage import Case
from surefoot.engine.builds.find import cpu_identity
from tests.engine.fakes import write_engine, write_model
from tests.support.upstream import Upstream, calls, says

RECORDED_LOG = Path(__file__).parents[2] / "tests/lab/doctor/logs/healthy.txt"
TIMED_REPLY = says("Some words.", last={"timings": {"prompt_ms": 100, "predicted_ms": 100}})
CLASSES = 6  # of turn, in a benchmark


async def doctor(stage, _):
    async with Upstream(calls("read_file", path="notes.txt")) as upstream:
        while True:
            seconds = await stage.surefoot("doctor", "--upstream", upstream.url, prints="No findings")
            yield {"`doctor --upstream`": seconds}


async def doctor_log(stage, megabytes):
    """The log holds nothing but requests, which is the worst case."""
    lines = RECORDED_LOG.read_bytes().splitlines(keepends=True)
    requests = b"".join(line for line in lines if b" slot " in line)
    copies = megabytes * 10**6 // len(requests)
    with (path := stage.folder / "server.log").open("wb") as log:
        log.writelines(requests for _ in range(copies))
    count = copies * requests.count(b"stop processing")
    while True:
        yield {"`doctor --log`": await stage.surefoot("doctor", "--log", path, prints=f"requests read: {count}\n")}


async def measure(stage, *flags):
    """Seconds for a benchmark of the scripted server, and the file of its result."""
    path = stage.folder / "result.json"
    async with Upstream(TIMED_REPLY) as upstream:
        seconds = await stage.surefoot("bench", "--upstream", upstream.url, "--out", path, *flags, prints="Result:")
    return seconds, path


async def bench(stage, turns):
    while True:
        seconds, result = await measure(stage, "--repeats", turns // CLASSES)
        show = "bench", "--show", result, "--html", stage.folder / "report.html"
        yield {
            "`bench`, without the model's time": seconds,
            "`bench --show --html`": await stage.surefoot(*show, prints="long context"),
            "`compare`": await stage.surefoot("compare", result, result, prints="No regression"),
        }


async def bench_transcripts(stage, steps):
    path = await transcript(stage, steps)
    while True:
        seconds, _ = await measure(stage, "--transcripts", path)
        yield {"`bench --transcripts`, without the model's time": seconds}


async def trend(stage, count):
    _, result = await measure(stage)
    copies = [shutil.copy(result, result.with_stem(str(number))) for number in range(count)]
    while True:
        yield {"`compare --trend`": await stage.surefoot("compare", "--trend", *copies, prints="prose tok/s")}


async def soak(stage, tasks):
    async with Upstream() as upstream:
        while True:
            seconds = await stage.surefoot("soak", "--upstream", upstream.url, "--tasks", tasks, prints="Soak passed")
            yield {"`soak`, with its checks but without the model's time": seconds}


def install_build(stage, number):
    folder = stage.home / f"builds/native-{number}"
    write_engine(folder / "bin/llama-server")
    record = {"version": 1, "source": "", "commit": "abc1234", "flags": [], "cpu": cpu_identity(), "built": number}
    (folder / "build.json").write_text(json.dumps(record))


def install_model(stage, number):
    (folder := stage.home / f"models/owner/model-{number}/Q4_0").mkdir(parents=True)
    write_model(folder / "model.gguf")


async def engines(stage, count):
    for number in range(1, count):
        install_build(stage, number)
    while True:
        install_build(stage, 0)
        yield {
            "`engine list`": await stage.surefoot("engine", "list", prints="native-0"),
            "`engine remove`": await stage.surefoot("engine", "remove", "native-0", prints="Removed"),
        }


async def models(stage, count):
    install_build(stage, 0)
    for number in range(1, count):
        install_model(stage, number)
    name = "owner/model-0:Q4_0"
    while True:
        install_model(stage, 0)
        yield {
            "`model list`": await stage.surefoot("model", "list", prints=name),
            "`model fetch` of one that is here": await stage.surefoot("model", "fetch", name, prints="model.gguf"),
            "`model remove`": await stage.surefoot("model", "remove", name, prints="Removed"),
        }


async def profiles(stage, count):
    install_build(stage, 0)
    model = write_model(stage.folder / "model.gguf")

    def profile(*arguments, prints):
        return stage.surefoot("profile", *arguments, "--model", model, prints=prints)

    await profile("promote", "ngram-mod", prints="Promoted")  # which starts the history
    (path,) = stage.home.glob("profiles/*.json")
    history = json.loads(path.read_text())
    soaked = {"soak_passed": True, "figures": {"speedups": {"edit": 2.0}}, "time": history["changes"][0]["time"]}
    history["trials"] = [{"profile": {"name": f"tuned-{n}", "batch": n}, **soaked} for n in range(1, count + 1)]
    path.write_text(json.dumps(history))
    while True:
        yield {
            "`profile list`": await profile("list", prints=f"tuned-{count}"),
            "`profile promote`": await profile("promote", "tuned-1", prints="Promoted"),
            "`profile rollback`": await profile("rollback", prints="Rolled back"),
        }


CASES = [
    Case(doctor),
    Case(doctor_log, "{:,} MB", (1, 1000)),
    Case(bench, "{:,} turns", (12, 240)),
    Case(bench_transcripts, "{:,} steps", (50, 5000)),
    Case(trend, "{:,} results", (10, 1000)),
    Case(soak, "{:,} tasks", (2, 24)),
    Case(engines, "{:,} builds", (2, 50)),
    Case(models, "{:,} models", (2, 200)),
    Case(profiles, "{:,} tuned profiles", (5, 500)),
]
