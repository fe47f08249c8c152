"""Prometheus metrics. No label ever holds anything that a caller wrote."""

import os
from collections.abc import Callable
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from counterfoil.service.replies import Reply

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        replies = Histogram(
            "counterfoil_request_seconds",
            "Requests to verify, and how long each took, by status.",
            ["status"],
            buckets=_BUCKETS,
            registry=registry,
        )
        self._observer: Callable[[int], Callable[[float], None]] = cache(lambda status: replies.labels(status).observe)
        self._refusals = Counter(
            "counterfoil_refusals", "Requests to verify that got no report, by error.", ["error"], registry=registry
        )
        self.pending = Gauge(
            "counterfoil_pending_requests",
            "Requests that hold a place in a queue.",
            ["lane"],
            multiprocess_mode="livesum",
            registry=registry,
        )

    def count(self, reply: Reply, seconds: float) -> None:
        self._observer(reply.status)(seconds)
        if reply.error:
            self._refusals.labels(reply.error).inc()

    def text(self) -> bytes:
        """With several server processes, any one of them reports for all."""
        if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
            return generate_latest(self._registry)
        shared = CollectorRegistry()
        MultiProcessCollector(shared)  # type: ignore[no-untyped-call]
        return generate_latest(shared)
