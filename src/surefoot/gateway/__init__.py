"""The HTTP front on the guarded turn.

    server -> app -> api -> fleet -> run_turn
               |              +-> Outcome -> trials, monitor
               +---> admin, which shows the monitor and steers the canary

`fleet` picks the backend for a turn. `trials` judges a canary or a new profile, and `monitor` counts and shows what
goes on; both learn of a turn only by its `Outcome`. `clients` sets up coding clients for `surefoot launch`.
"""
