import pytest

from support import US


@pytest.fixture
def make_table(direct):
    """Makes a table from its CreateTable request, and gives its boto3 Table in each region."""

    def make(request, *regions):
        name, regions = request["TableName"], regions or (US,)
        direct[regions[0]].create_table(**request)
        direct.cluster.replicate(name, regions)
        return [direct.cluster.resource(region).Table(name) for region in regions]

    return make
