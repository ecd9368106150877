"""`globaltables load`: seeding a table from a file."""
