"""Reads and writes the file format with no tensor library, which a target may lack."""

import ctypes
import json
import struct

import safetensors


def work(number):
    data = struct.pack("<6f", *range(number, number + 6))
    header = json.dumps({"weight": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, len(data)]}}).encode()
    for file in (struct.pack("<Q", len(header)) + header + data, _serialize(data)):
        ((name, tensor),) = safetensors.deserialize(file)
        read = (name, tensor["dtype"], tensor["shape"], bytes(tensor["data"]))
        assert read == ("weight", "F32", [2, 3], data), read
    return read


def check_refuses_a_cut_file():
    try:
        safetensors.deserialize(_serialize(bytes(24))[:-1])
    except safetensors.SafetensorError:
        return
    raise AssertionError("it read a file whose last byte is missing")


def _serialize(data):
    buffer, tensor = ctypes.create_string_buffer(data), {"dtype": "float32", "shape": [2, 3]}
    if hasattr(safetensors, "TensorSpec"):
        spec = safetensors.TensorSpec(**tensor, data_ptr=ctypes.addressof(buffer), data_len=len(data))
        return bytes(safetensors.serialize({"weight": spec}))
    return bytes(safetensors.serialize({"weight": {**tensor, "data": data}}))
