"""What is done to a crawl outside its rounds: pruning, removing, verifying, repairing and migrating."""
