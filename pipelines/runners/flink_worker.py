"""`shardsmith-worker`: what a Flink TaskManager starts, to run our steps without Docker.

It does the part of Beam's `boot` program that we need: it asks the runner where to connect, and
becomes a Beam worker. Nothing is installed, so the machine must have Shardsmith already.
"""

import argparse
import gc
import os
import sys

from .flink_queues import spill_queues
from .sampler import end_steps_promptly

CODE_EXPERIMENT = "shardsmith_code="  # how the launcher states its version
OTHER_VERSION = 78  # an exit status is all that Flink passes on


def main() -> None:
    parser = argparse.ArgumentParser("shardsmith-worker", description="Flink starts this itself.")
    parser.add_argument("--id", required=True)
    parser.add_argument("--provision_endpoint", required=True)
    given, _ = parser.parse_known_args()

    from transforms.execution import imports, local_pool, worker

    # glibc reads these only as a process starts. A thread's own arena would not keep its pages.
    wanted = local_pool.KEEP_PAGES | {"MALLOC_ARENA_MAX": "1"}
    if not wanted.keys() <= os.environ.keys():
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], {**wanted, **os.environ})
    worker.end_with(os.getppid())
    os.environ.update(local_pool.ONE_CORE)
    gc.set_threshold(50_000)  # at the usual 700, collecting slows the loading of Beam
    imports.spare_pandas()

    import grpc
    from apache_beam.portability.api import beam_provision_api_pb2, beam_provision_api_pb2_grpc
    from apache_beam.runners.worker import sdk_worker_main
    from google.protobuf import json_format, text_format

    from transforms.core.provenance import code_digest

    with grpc.insecure_channel(given.provision_endpoint) as channel:
        service = beam_provision_api_pb2_grpc.ProvisionServiceStub(channel)
        request = beam_provision_api_pb2.GetProvisionInfoRequest()
        info = service.GetProvisionInfo(request, metadata=[("worker_id", given.id)]).info
    options = json_format.MessageToJson(info.pipeline_options)
    # Now, since Flink waits for ever on a worker that fails to load a step.
    if CODE_EXPERIMENT in options and CODE_EXPERIMENT + code_digest() not in options:
        sys.exit(OTHER_VERSION)
    os.environ.update(
        WORKER_ID=given.id,
        PIPELINE_OPTIONS=options,
        CONTROL_API_SERVICE_DESCRIPTOR=text_format.MessageToString(info.control_endpoint),
        LOGGING_API_SERVICE_DESCRIPTOR=text_format.MessageToString(info.logging_endpoint),
        RUNNER_CAPABILITIES=" ".join(info.runner_capabilities),
    )
    spill_queues()
    end_steps_promptly()
    sdk_worker_main.main([])
