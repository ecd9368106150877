"""A seeded workload under faults. It is recorded first, and judged afterwards."""
