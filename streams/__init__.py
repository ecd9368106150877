"""The change log made readable: as Kafka records, and as an HTTP feed."""
