"""DynamoDB's expressions. Legacy parameters and PartiQL are turned into the same trees."""
