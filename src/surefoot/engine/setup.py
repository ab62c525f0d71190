"""An engine and a model, found or fetched, and the window that suits them on this machine."""

from surefoot.engine.builds.binary import NOT_INSTALLED, Binary
from surefoot.engine.builds.find import find_binary, installed_binary, native_builds
from surefoot.engine.cache import short_hash
from surefoot.engine.hardware import Hardware, this_machine
from surefoot.engine.models.catalogue import candidates, catalogue
from surefoot.engine.models.find import Model, check_reference, find_model, installed_model
from surefoot.engine.reporter import SILENT, Reporter
from surefoot.errors import SettingsError, SurefootError
from surefoot.messages import Value
from surefoot.settings import Settings
from surefoot.storage import folder, write_atomically

_LEAST_WINDOW = 8192
_WINDOW_STEP = 4096
_MOST_WINDOW_ON_CPU, _MOST_WINDOW_ON_GPU = 32768, 131072  # a longer prompt would take too long to read
_WORKING_MEMORY = 1.5e9  # bytes that the engine needs besides the weights and the cache


class Setup(Value):
    binary: Binary
    model: Model
    hardware: Hardware

    @property
    def fingerprint(self) -> str:
        """The same for as long as a measurement holds: it ignores names and paths."""
        binary, hardware = self.binary, self.hardware
        engine = (binary.commit, binary.compiler, binary.build_flags, binary.flags, binary.features, binary.gpus)
        machine = (hardware.system, hardware.cpu, hardware.cores, round(hardware.memory / 2**30))
        return short_hash(self.model.header.fingerprint, engine, machine)

    def window(self, wanted: int | None = None) -> int:
        """`wanted`, or the longest that fits in memory; never longer than the model was trained for."""
        wanted = wanted or self._affordable_window()
        return min(wanted, self.model.header.trained_window or wanted)

    def spare_memory(self, window: int) -> float:
        needed = self.model.header.size + window * self.model.header.cache_bytes_per_token + _WORKING_MEMORY
        return max(0, self.binary.usable_memory(self.hardware) - needed)

    def _affordable_window(self) -> int:
        header = self.model.header
        room = self.binary.gpu_memory - header.size - _WORKING_MEMORY
        if room < _LEAST_WINDOW * header.cache_bytes_per_token:  # the cache will be in main memory
            room = self.spare_memory(0) / 2  # half is left for saved prompts
        tokens = int(room / max(header.cache_bytes_per_token, 1)) // _WINDOW_STEP * _WINDOW_STEP
        return max(_LEAST_WINDOW, min(tokens, _MOST_WINDOW_ON_GPU if self.binary.gpus else _MOST_WINDOW_ON_CPU))


async def prepare(settings: Settings, reporter: Reporter = SILENT) -> Setup:
    await check_reference(settings.engine.model)  # before any download
    binary = await find_binary(settings.engine.engine, reporter)
    if missing := binary.missing_instructions(this_machine()):
        binary = await _suggest_build(binary, missing, reporter, may_replace=not settings.engine.engine)
    return Setup(binary, await find_model(settings.engine.model, binary, reporter), this_machine())


async def installed_setup(settings: Settings) -> Setup | None:
    """Like `prepare`, but `None` where that would download."""
    binary = await installed_binary(settings.engine.engine)
    model = binary and await installed_model(settings.engine.model, binary)
    return Setup(binary, model, this_machine()) if binary and model else None


async def expected_window(settings: Settings) -> int:
    """The window that a new engine would get, as far as that can be told without a download."""
    wanted = settings.backend.context_window
    binary = await installed_binary(settings.engine.engine) or NOT_INSTALLED
    if model := await installed_model(settings.engine.model, binary):
        return Setup(binary, model, this_machine()).window(wanted)
    entry = catalogue().get(settings.engine.model or candidates(binary, this_machine())[0].name)
    if entry and entry.window <= _LEAST_WINDOW:  # then memory has no say
        return min(wanted or entry.window, entry.window)
    if wanted is None:
        raise SettingsError("the window depends on the model: run `surefoot model fetch`, or give --context-window")
    return wanted


async def _suggest_build(binary: Binary, missing: tuple[str, ...], reporter: Reporter, may_replace: bool) -> Binary:
    fact = f"This llama.cpp ({binary.name}) does not use this CPU's {', '.join(missing)} instructions"
    offered = folder("state") / "build-offered"
    if binary.name in native_builds():
        reporter.notice(f"{fact}; a newer compiler may help.")
    elif may_replace and reporter.interactive and not offered.exists():
        write_atomically(offered, b"")
        if reporter.confirm(f"{fact}. Compile a faster one now? It takes about five minutes"):
            from surefoot.engine.builds.native import build_engine

            try:
                return await build_engine(reporter)
            except SurefootError as problem:
                reporter.notice(f"Going on with {binary.name}: {problem}.")
    else:
        reporter.notice(f"{fact}; `surefoot engine build` compiles a faster one.")
    return binary
