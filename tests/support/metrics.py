import httpx
from prometheus_client.parser import text_string_to_metric_families


class Scrape:
    def __init__(self, endpoint):
        response = httpx.get(f"{endpoint}/metrics", trust_env=False, timeout=30)
        families = text_string_to_metric_families(response.raise_for_status().text)
        self.samples = [sample for family in families for sample in family.samples]

    def __call__(self, name, **labels):
        """The value of the one sample that has these labels."""
        (value,) = (
            each.value
            for each in self.samples
            if each.name == f"globaltables_{name}" and labels.items() <= each.labels.items()
        )
        return value
