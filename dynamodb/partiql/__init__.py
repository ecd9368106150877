"""DynamoDB's subset of PartiQL, translated into the reads and actions of the other operations."""
