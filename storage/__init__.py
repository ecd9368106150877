"""One region's data on PostgreSQL: catalog, items, versions and the change log."""
