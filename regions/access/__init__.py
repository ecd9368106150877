"""Who may call: signatures and policies for DynamoDB calls, and a token for everything else."""
