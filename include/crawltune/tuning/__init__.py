"""Job profiles, and the conf of the next round."""
