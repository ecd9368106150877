"""The change log made readable: as Kafka records, as an HTTP feed, and as DynamoDB Streams."""
