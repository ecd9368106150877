"""What a process says about its work: traces, metrics and logs."""
