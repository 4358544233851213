"""Find a group's runs, a tag's runs and what is shared with a group without reading all the others."""

from alembic import op
from sqlalchemy import Column, Double, Text, text

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.create_index("ix_runs_owner", "runs", ["owner", "created", "id"])
    op.create_index("ix_shares_grantee", "shares", ["grantee", "item"])
    op.drop_index("ix_runs_lease", "runs")
    leased = text("lease IS NOT NULL")
    op.create_index("ix_runs_lease", "runs", ["lease"], sqlite_where=leased, postgresql_where=leased)
    op.create_table(
        "run_tags",
        Column("id", Text, primary_key=True),
        Column("tag", Text, primary_key=True),
        Column("owner", Text, nullable=False),
        Column("created", Double, nullable=False),
    )
    op.execute("INSERT INTO run_tags SELECT id, tag, owner, created FROM tags JOIN runs ON id = run")
    op.drop_table("tags")
    op.create_index("ix_run_tags_tag", "run_tags", ["tag", "owner", "created", "id"])
