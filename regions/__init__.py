"""A region as a service, and the gateway in front of them all."""
