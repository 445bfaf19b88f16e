"""The `tf.train.Example` message, declared here because TensorFlow's own loads all of it."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

# Floats are declared as their bits, since a trip through a Python float can change a NaN.
_DECLARATION = """
name: "example.proto" syntax: "proto3"
message_type { name: "BytesList" field { name: "value" number: 1 label: 3 type: TYPE_BYTES } }
message_type { name: "FloatList" field { name: "value" number: 1 label: 3 type: TYPE_FIXED32 } }
message_type { name: "Int64List" field { name: "value" number: 1 label: 3 type: TYPE_INT64 } }
message_type {
  name: "Feature"
  field { name: "bytes_list" number: 1 type_name: ".BytesList" }
  field { name: "float_list" number: 2 type_name: ".FloatList" }
  field { name: "int64_list" number: 3 type_name: ".Int64List" }
}
message_type {
  name: "Features"
  field { name: "feature" number: 1 label: 3 type_name: ".Features.FeatureEntry" }
  nested_type {
    name: "FeatureEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_STRING }
    field { name: "value" number: 2 type_name: ".Feature" }
  }
}
message_type { name: "Example" field { name: "features" number: 1 type_name: ".Features" } }
"""


def _declare() -> Any:
    pool = descriptor_pool.DescriptorPool()
    pool.Add(text_format.Parse(_DECLARATION, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))


Example = _declare()
