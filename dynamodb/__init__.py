"""DynamoDB's protocol, with no I/O: values, keys, request shapes and errors."""
