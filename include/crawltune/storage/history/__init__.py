"""What earlier runs found, and which of their records are still in use."""
