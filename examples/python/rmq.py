"""Calls RMQ's HTTP API."""

import json
import os
import urllib.request

URL = os.environ.get("RMQ_URL", "http://127.0.0.1:10081") + "/api/v1"


def post(path, details=None):
    """Returns the reply. Raises OSError if RMQ refuses the call or cannot be reached."""
    headers = {"Authorization": "Bearer " + os.environ["RMQ_TOKEN"], "Content-Type": "application/json"}
    request = urllib.request.Request(URL + path, details and json.dumps(details).encode(), headers, method="POST")
    with urllib.request.urlopen(request, timeout=30) as reply:
        return json.load(reply)
