"""Starts llama-server: for one block of work, or shared between commands under a supervisor."""
