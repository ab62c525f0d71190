"""The file and the task that the guide's tests share."""

LAMPS = "def dim(level):\n    return level + 1\n\n\ndef glow():\n    return 'warm light'\n"
FIXED = LAMPS.replace("+ 1", "- 1")
TASK = "dim in lamps.py should lower the level."
