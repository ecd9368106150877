"""One region's data: catalog, items, versions, indexes, change log, capacity and the archive."""
