"""The job contract, and the engines that run it. Nothing here knows about crawling."""
