"""From typed values to TFRecord bytes, and from sorted runs to shards."""
