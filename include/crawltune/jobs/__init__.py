"""One module a stage: its jobs, and the function that submits and commits them."""
