"""When a host may be asked, and for what: delays, shared queues and robots.txt."""
