"""Everything about peers: calling them, applying their writes, membership and comparison."""
