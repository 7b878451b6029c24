"""The table of job profiles."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "crawltune_profile",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("crawl", sa.String(32), nullable=False, index=True),
        sa.Column("round", sa.Integer, nullable=False),
        *(sa.Column(name, sa.String(32), nullable=False) for name in ("job", "engine")),
        *(sa.Column(name, sa.Double, nullable=False) for name in ("started", "seconds")),
        sa.Column("predicted_seconds", sa.Double),
        *(sa.Column(name, sa.JSON, nullable=False) for name in ("conf", "counters", "tasks", "details")),
    )
