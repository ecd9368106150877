"""What people drive. The names exported here are the package's public Python API."""

from ..regions.errors import SetupError
from .cluster import Cluster, ClusterError, WaitTimeoutError

__all__ = ["Cluster", "ClusterError", "SetupError", "WaitTimeoutError"]
