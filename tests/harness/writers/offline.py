"""Imported first by each writer. Some of these tools report their use or fetch price lists, and a test must not."""

import os
import sys

os.environ.update(HARBOR_TELEMETRY="off", LITELLM_LOCAL_MODEL_COST_MAP="True")


def _refuse_network(event, _arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        raise OSError("this test is offline")


sys.addaudithook(_refuse_network)
