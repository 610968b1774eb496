"""onnxruntime as a peer: a graph that is built in memory, and run on the case's own buffers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper
from runner.contest import Contest
from runner.native import Array
from runner.timing import Call

MICROSOFT = "com.microsoft"  # the domain of onnxruntime's fused operators


def node(operator: str, inputs: str, outputs: str, **attributes: Any) -> onnx.NodeProto:
    """Spaces separate the names, and _ leaves out an optional one."""

    def names(text: str) -> list[str]:
        return ["" if name == "_" else name for name in text.split()]

    return helper.make_node(operator, names(inputs), names(outputs), **attributes)


def on_nhwc(*nodes: onnx.NodeProto) -> list[onnx.NodeProto]:
    """Wraps nodes from A to Z, both NCHW, into a graph from X to Y, both NHWC."""
    to_nchw = node("Transpose", "X", "A", perm=[0, 3, 1, 2])
    return [to_nchw, *nodes, node("Transpose", "Z", "Y", perm=[0, 2, 3, 1])]


def describe(arrays: Mapping[str, Array]) -> list[onnx.ValueInfoProto]:
    return [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in arrays.items()
    ]


def open_session(graph: onnx.GraphProto, threads: int) -> onnxruntime.InferenceSession:
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(MICROSOFT, 1)]
    model = helper.make_model(graph, ir_version=10, opset_imports=opsets)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.log_severity_level = 3
    options.add_session_config_entry("session.force_spinning_stop", "1")
    providers = ["CPUExecutionProvider"]
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers)


def onnx_peer(
    contest: Contest,
    nodes: list[onnx.NodeProto],
    inputs: Mapping[str, Array],
    constants: Mapping[str, ArrayLike],
    outputs: Mapping[str, Array],
) -> None:
    """onnxruntime may repack the constants, before it is timed."""

    def prepare() -> Call:
        tensors = [numpy_helper.from_array(np.asarray(x), name) for name, x in constants.items()]
        graph = helper.make_graph(nodes, "peer", describe(inputs), describe(outputs), tensors)
        session = open_session(graph, contest.settings.threads)
        binding = session.io_binding()
        for bind, arrays in (binding.bind_input, inputs), (binding.bind_output, outputs):
            for name, x in arrays.items():
                assert x.flags.c_contiguous, f"{name} must be compact"
                bind(name, "cpu", 0, x.dtype.type, x.shape, x.ctypes.data)

        def call(owners: object = (inputs, outputs)) -> None:  # the binding holds only addresses
            session.run_with_iobinding(binding)

        return call

    contest.enter("onnxruntime", prepare)
