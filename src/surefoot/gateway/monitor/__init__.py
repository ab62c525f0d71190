"""What there is to see of a gateway. None of it holds prompt text or arguments."""

from surefoot.gateway.monitor.monitor import Monitor

__all__ = ["Monitor"]
