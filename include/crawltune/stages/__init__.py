"""One module or folder a stage: its jobs, and the function that submits and commits them."""
