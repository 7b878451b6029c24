"""What the rounds have taught: which pages are lists, and how often hosts and their folders change."""
