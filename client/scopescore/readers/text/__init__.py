"""Delimited text as columns, whatever the columns mean."""

from scopescore.readers.text.columns import AXES, POSITION, Table
from scopescore.readers.text.header import is_number, key
from scopescore.readers.text.table import TextTable

__all__ = ["AXES", "POSITION", "Table", "TextTable", "is_number", "key"]
