"""Builds of llama.cpp: what one can do, which one to run, and how to compile one."""
