"""Which backend takes a turn, and which takes over when that one fails."""

from surefoot.gateway.fleet.fleet import Fleet, open_fleet

__all__ = ["Fleet", "open_fleet"]
