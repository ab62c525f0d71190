"""Tool calls for models whose chat template has none.

    @edit cart.py            the tool, and its first required argument if that is one line
    old:                     a named argument; code stands raw in a fence, so that speculation can copy it
    ```
    total = 0
    ```
    new:
    ```
    total = 0.0
    ```
    replace_all: true        other values stand on one line, as JSON unless they are strings

A reply in words starts with `@answer`. `lower` puts the tools and their history into the prompt, `grammar` holds the
reply to this form, and `Reader` turns the reply back into calls.
"""

from surefoot.wire.text_format.gbnf import fence_grammar, grammar, literal
from surefoot.wire.text_format.reader import Reader
from surefoot.wire.text_format.render import fenced, lower

__all__ = ["Reader", "fence_grammar", "fenced", "grammar", "literal", "lower"]
