"""The table of tuning decisions. A profile's time may be null: its job was predicted, and never finished."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    with op.batch_alter_table("crawltune_profile") as table:
        table.alter_column("seconds", existing_type=sa.Double, nullable=True)
    op.create_table(
        "crawltune_decision",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("crawl", sa.String(32), nullable=False, index=True),
        sa.Column("round", sa.Integer, nullable=False),
        *(sa.Column(name, sa.String(32), nullable=False) for name in ("job", "engine", "action")),
        sa.Column("started", sa.Double, nullable=False),
        sa.Column("details", sa.JSON, nullable=False),
    )
