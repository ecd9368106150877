"""DynamoDB's protocol, with no I/O: values, keys, expressions, PartiQL, shapes and errors."""
