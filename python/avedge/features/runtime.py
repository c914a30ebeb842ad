"""How every ONNX graph is run."""

import onnxruntime

onnxruntime.disable_telemetry_events()  # all that can still be done if the program imported it before avedge


def open_graph(graph: bytes) -> onnxruntime.InferenceSession:
    """A session on one thread: results then repeat exactly, and no pool spins while the room is quiet."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = False  # it would keep what the longest utterance ever needed
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


class OnnxGraph:
    """A graph with one input, for `primitives.run_graph`."""

    def __init__(self, content: bytes) -> None:
        self.content, self.session = content, open_graph(content)
        self.input_name = self.session.get_inputs()[0].name
