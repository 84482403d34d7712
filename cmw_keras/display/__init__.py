"""Tables and progress, for terminals, logs and notebooks. A user's text is never markup there."""

from cmw_keras.display.bars import Bar, clock, reading_progress
from cmw_keras.display.tables import Table, Tabular, facts_table
from cmw_keras.display.text import console, escape, note

__all__ = [
    "Bar",
    "Table",
    "Tabular",
    "clock",
    "console",
    "escape",
    "facts_table",
    "note",
    "reading_progress",
]
