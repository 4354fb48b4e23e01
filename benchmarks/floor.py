"""The floor of the race: download the lists of nodes and pods as protobuf, and do nothing with them."""

import http.client
import json
import ssl
import sys
from pathlib import Path


def main() -> None:
    flags = dict(argument.removeprefix("--").split("=", 1) for argument in sys.argv[1:])
    config = json.loads(Path(flags["kubeconfig"]).read_text())
    cluster, token = config["clusters"][0]["cluster"], config["users"][0]["user"]["token"]
    context = ssl.create_default_context(cafile=cluster["certificate-authority"])
    connection = http.client.HTTPSConnection(cluster["server"].removeprefix("https://"), context=context)
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/vnd.kubernetes.protobuf"}
    for resource in ("nodes", "pods"):
        connection.request("GET", f"/api/v1/{resource}?resourceVersion=0", headers=headers)
        reply = connection.getresponse()
        if reply.status != 200:
            sys.exit(f"listing {resource}: {reply.status}")
        while reply.read(1 << 20):
            pass


if __name__ == "__main__":
    main()
