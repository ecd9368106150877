import re


class Network:
    """Stands in for Compose's network: each service's port becomes a free one on loopback."""

    def __init__(self, ports, services):
        self._ports = ports
        self._services = services
        self.addresses = {}

    def address(self, service, port):
        if (service, port) not in self.addresses:
            self.addresses[service, port] = self._ports.take()
        return self.addresses[service, port]

    def seen_from(self, service, text):
        def translate(match):
            host = match[1] if match[1] in self._services else service
            return str(self.address(host, int(match[2])))

        hosts = "|".join([*self._services, r"0\.0\.0\.0", r"127\.0\.0\.1", "(?<=//)"])
        return re.sub(rf"({hosts}):(\d{{4}})\b", translate, text)
