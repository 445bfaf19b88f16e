"""TensorFlow's record messages, declared here because its own declarations load all of it."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from google.protobuf.message import DecodeError

# Floats are declared as their bits, since a trip through a Python float can change a NaN.
_DECLARATION = """
name: "example.proto" syntax: "proto3"
message_type { name: "BytesList" field { name: "value" number: 1 label: 3 type: TYPE_BYTES } }
message_type { name: "FloatList" field { name: "value" number: 1 label: 3 type: TYPE_FIXED32 } }
message_type { name: "Int64List" field { name: "value" number: 1 label: 3 type: TYPE_INT64 } }
message_type {
  name: "Feature" oneof_decl { name: "kind" }
  field { name: "bytes_list" number: 1 type_name: ".BytesList" oneof_index: 0 }
  field { name: "float_list" number: 2 type_name: ".FloatList" oneof_index: 0 }
  field { name: "int64_list" number: 3 type_name: ".Int64List" oneof_index: 0 }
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

message_type { name: "Steps" field { name: "feature" number: 1 label: 3 type_name: ".Feature" } }
message_type {
  name: "FeatureLists"
  field { name: "feature_list" number: 1 label: 3 type_name: ".FeatureLists.FeatureListEntry" }
  nested_type {
    name: "FeatureListEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_STRING }
    field { name: "value" number: 2 type_name: ".Steps" }
  }
}
message_type {
  name: "SequenceExample"
  field { name: "context" number: 1 type_name: ".Features" }
  field { name: "feature_lists" number: 2 type_name: ".FeatureLists" }
}

message_type { name: "Axis" field { name: "size" number: 1 type: TYPE_INT64 } }
message_type { name: "Axes" field { name: "dim" number: 2 label: 3 type_name: ".Axis" } }
message_type {
  name: "TensorProto"
  field { name: "dtype" number: 1 type: TYPE_INT32 }
  field { name: "tensor_shape" number: 2 type_name: ".Axes" }
  field { name: "tensor_content" number: 4 type: TYPE_BYTES }
}
"""

_POOL = descriptor_pool.DescriptorPool()
_POOL.Add(text_format.Parse(_DECLARATION, descriptor_pb2.FileDescriptorProto()))


def _message(name: str) -> Any:
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(name))


Example = _message("Example")
SequenceExample = _message("SequenceExample")
TensorProto = _message("TensorProto")  # only the fields that say what it holds


def parse_foreign(payload: bytes) -> Any:
    """Another tool's record as a SequenceExample, or None if it is not wholly one.

    An Example is a SequenceExample that has only a context.
    """
    try:
        message = SequenceExample.FromString(payload)
        # Protobuf sets aside fields that it does not know, so most other messages parse too.
        message.DiscardUnknownFields()
        size = message.ByteSize()
        whole = size == len(payload) or size == SequenceExample.FromString(payload).ByteSize()
    except DecodeError:
        return None
    return message if whole else None
