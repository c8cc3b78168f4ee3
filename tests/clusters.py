"""A Dask cluster on this machine."""

import logging

import pytest


def local_client(n_workers=1, **options):
    distributed = pytest.importorskip("distributed")
    return distributed.Client(
        n_workers=n_workers,
        threads_per_worker=1,
        host="127.0.0.1",
        protocol="tcp",
        # Even without a dashboard the scheduler takes this port, which two tests cannot share.
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
        **options,
    )
