"""The HTML views: the dashboard and the report."""
