"""Backups, recovery to a point in time, exports and imports: the region and object storage."""
