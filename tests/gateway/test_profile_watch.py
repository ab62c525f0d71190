from surefoot.messages import Finished, TextDelta, Timings, Usage
from tests.gateway.rig import gateway, until
from tests.support.scripted import ScriptedBackend

SPEEDS = {"old": 40, "equal": 40, "slow": 28}


class Engine(ScriptedBackend):
    def __init__(self, profile, previous=""):
        super().__init__(self._reply)
        self.profiles, self.reasons = (profile, previous), []

    def _reply(self, _):
        timings = Timings(decode_seconds=100 / SPEEDS[self.profiles[0]])
        return [TextDelta("Done."), Finished("end_turn", Usage(10, 100), timings)]

    def rollout(self):
        return self.profiles

    async def roll_back(self, reason):
        self.reasons.append(reason)
        self.profiles = (self.profiles[1], "")


async def work(rig, turns=30):
    for n in range(turns):
        await rig.ask(f"Task {n}")


async def test_a_slower_profile_is_rolled_back_on_figures_from_an_earlier_run():
    async with gateway(Engine("old")) as rig:
        await work(rig)
    engine = Engine("slow", "old")
    async with gateway(engine) as rig:
        await work(rig, 20)
        await until(lambda: engine.reasons)
        await until(lambda: rig.fleet.trial_statuses()[0].state == "rolled_back")
    assert (engine.profiles, engine.reasons) == (("old", ""), ["worse in decode speed"])


async def test_a_profile_promoted_under_a_running_gateway_is_watched_and_kept_if_it_is_as_good():
    engine = Engine("old")
    async with gateway(engine) as rig:
        await work(rig)
        engine.profiles = ("equal", "old")
        await until(rig.fleet.trial_statuses)
        await work(rig)
        trial = await rig.trial()
    assert (trial["kind"], trial["state"], trial["evidence"]["candidate_turns"]) == ("profile", "watching", 30)


async def test_a_profile_promoted_again_gets_a_new_trial():
    async with gateway(Engine("old")) as rig:
        await work(rig)
    for _ in range(2):
        engine = Engine("slow", "old")
        async with gateway(engine) as rig:
            assert (await rig.trial())["state"] == "watching"
            await work(rig, 20)
            await until(lambda: engine.reasons)  # noqa: B023


async def test_without_recorded_figures_nothing_is_judged():
    async with gateway(Engine("slow", "old")) as rig:
        await work(rig)
        assert await rig.get("/v1/canary") == {"trials": []}
