"""The records that cross layers. The stored tables take their columns from these classes."""
