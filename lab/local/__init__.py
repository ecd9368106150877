"""A whole cluster on this machine: real PostgreSQL, real Kafka and the regions, as children."""
