"""The limits on the labels of a run in a server's history."""

MOST_TAGS = 32
LONGEST_LABEL = 200
"""Of a tag or a request id, in characters, all of which must be printable."""
