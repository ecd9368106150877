"""`globaltables run`: scenario files, read, run and reported."""
