"""The job contract, the engines that run it, and the context through which a stage submits a job."""
