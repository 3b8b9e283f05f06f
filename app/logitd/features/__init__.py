"""What each column means: learns a schema from a table, and encodes rows by it."""
