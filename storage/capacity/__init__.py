"""DynamoDB's admission control: partitions, their buckets, and the controllers above them."""
