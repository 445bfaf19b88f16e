"""A Beam pipeline that does nothing, on the local runner that Shardsmith uses."""

import apache_beam as beam
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

if __name__ == "__main__":
    with beam.Pipeline(FnApiRunner()) as pipeline:
        pipeline | beam.Create([0]) | beam.Map(int)
