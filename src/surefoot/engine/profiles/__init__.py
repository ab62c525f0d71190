"""Profiles: finding one by name, spelling it in flags, and the history of promotions."""
