"""CPU time of a guarded turn whose one argument arrives in 4-byte chunks, at 1 MB and at 10 MB.

python -m benchmarks.guard_scaling
"""

import json
import time
from itertools import chain

from surefoot.messages import CallDelta, Finished, TextDelta, Usage
from tests.guard.harness import play
from tests.guard.renderers import ESCAPING, RAW

SIZES = (10**6, 10**7)


def seconds(family: str, size: int) -> float:
    content = "".join(f'<p id="{number:07}">x</p>\n' for number in range(size // 22))
    arguments = {"file_path": "/a", "content": content}
    if family == "parsed":
        text = json.dumps(arguments)
        pieces = (CallDelta(0, "" if start else "Write", text[start : start + 4]) for start in range(0, len(text), 4))
    else:
        text = {**ESCAPING, **RAW}[family]("Write", arguments)
        pieces = (TextDelta(text[start : start + 4]) for start in range(0, len(text), 4))
    began = time.process_time()
    turn = play(chain(pieces, [Finished("end_turn", Usage(1, 1))]))
    elapsed = time.process_time() - began
    assert turn.calls == [("Write", arguments)]
    return elapsed


if __name__ == "__main__":
    seconds("parsed", 100)  # loads the validator
    for family in ("parsed", "hermes", "qwen"):
        small, large = (seconds(family, size) for size in SIZES)
        print(f"{family:8} 1 MB {small:.2f} s   10 MB {large:.2f} s   ratio {large / small:.1f}")
