"""Tries a candidate on live traffic, and rolls it back if it is worse.

    Outcome -> Side (running figures) -> Trial (the verdict) -> Decisions (on disk)

A `Canary` runs this for a second server, against the stable pool. A `ProfileWatch` runs it for the one engine's new
profile, against the figures that the last profile left.
"""
