"""A CUDA device for machines without one. It shows where tensors are, and nothing of kernels, rounding or speed.

The CPU does all the arithmetic. Memory that the program has asked to have on "cuda" is marked, and each call into torch
is held to CUDA's rules on what may be mixed. Backward passes, compiled code and other processes are out of its sight.
"""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

CUDA = torch.device("cuda:0")
MIXED = "Expected all tensors to be on the same device, but {} got cuda:0 and cpu"
ACROSS_DEVICES = {
    "copy_",
    "__set__",
    "_has_compatible_shallow_copy_type",
    "_parse_to",
    "view_as",
    "expand_as",
    "reshape_as",
}
"""These copy between devices, or look at no more than a tensor's form."""


def is_marked(tensor):
    if type(tensor) not in (Tensor, torch.nn.Parameter) or tensor.is_sparse:
        return False
    return hasattr(tensor.untyped_storage(), "simulated_cuda")


def mark(tensor):
    """Views share their storage, and so their device."""
    tensor.untyped_storage().simulated_cuda = True


def placed(tensor, on_gpu):
    if is_marked(tensor) == on_gpu:
        return tensor
    copy = tensor.clone()
    if on_gpu:
        mark(copy)
    return copy


def tensors_of(value):
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tensors_of(item)


def means_gpu(device):
    return isinstance(device, int) or torch.device(device).type == "cuda"


class Placement(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        name = getattr(function, "__name__", "")
        if name == "__get__":
            return self.attribute(function, args[0])
        if name in ACROSS_DEVICES or function is torch.device:
            return function(*args, **kwargs)
        if name in ("to", "type_as", "cpu", "cuda", "pin_memory"):
            return self.transfer(name, *args, **kwargs)
        if name in ("numpy", "__array__") and is_marked(args[0]) and not kwargs.get("force"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        kwargs.pop("pin_memory", None)
        if kwargs.get("device") is not None and str(kwargs["device"]) != "meta":
            made = function(*args, **kwargs | {"device": "cpu"})
            return placed(made, means_gpu(kwargs["device"]))
        return self.compute(name, function, args, kwargs)

    def attribute(self, getter, tensor):
        value = getter(tensor)
        if not is_marked(tensor):
            return value
        name = getattr(getter.__self__, "__name__", "")
        if name == "grad" and value is not None:
            mark(value)
        return {"device": CUDA, "is_cuda": True, "is_cpu": False}.get(name, value)

    def transfer(self, name, tensor, *args, **kwargs):
        if name == "pin_memory":
            if is_marked(tensor):
                raise RuntimeError("only CPU tensors can be pinned")
            return tensor
        if name in ("cpu", "cuda"):
            return placed(tensor, name == "cuda")
        copy = kwargs.pop("copy", False)
        device, dtype, _, memory_format = torch._C._nn._parse_to(*args, **kwargs)
        if device is not None and device.type == "meta":
            return tensor.to(*args, **kwargs)
        if args and isinstance(args[0], Tensor):
            on_gpu = is_marked(args[0])
        elif device is None:
            on_gpu = is_marked(tensor)
        else:
            on_gpu = means_gpu(device)
        converted = tensor.to(dtype=dtype, copy=copy, memory_format=memory_format or torch.preserve_format)
        return placed(converted, on_gpu)

    def compute(self, name, function, args, kwargs):
        given = list(tensors_of([args, list(kwargs.values())]))
        on_cpu = [tensor for tensor in given if not is_marked(tensor)]
        if len(on_cpu) == len(given):
            return function(*args, **kwargs)

        strangers = on_cpu
        if name in ("__getitem__", "__setitem__") and is_marked(args[0]):
            # An index may be on the CPU. So may a value that is copied into a plain slice.
            by_tensor = any(True for _ in tensors_of(args[1]))
            strangers = [value for value in tensors_of(args[2:]) if by_tensor and not is_marked(value)]
        if any(tensor.ndim > 0 for tensor in strangers):  # A lone number may come from the CPU.
            raise RuntimeError(MIXED.format(name))

        result = function(*args, **kwargs)
        staying = [tensor.untyped_storage() for tensor in on_cpu]
        for tensor in tensors_of(result):
            if not any(tensor.untyped_storage() is storage for storage in staying):
                mark(tensor)
        return result


class Autocast(torch.autocast):
    def __init__(self, device_type, *args, **kwargs):
        super().__init__("cpu", *args, **kwargs)


def answering(value):
    return lambda *args, **kwargs: value


@contextmanager
def simulated_gpu():
    """Within the block, this thread has one card, of a generation that has bfloat16."""
    import torch._dynamo  # Optimisers import it, and it must take its lists of torch's functions from the real ones.

    is_autocast_enabled = torch.is_autocast_enabled
    replacements = {
        "torch.cuda.is_available": answering(True),
        "torch.cuda.device_count": answering(1),
        "torch.cuda.current_device": answering(0),
        "torch.cuda.get_device_name": answering("Simulated GPU"),
        "torch.cuda.get_device_capability": answering((8, 0)),
        "torch.cuda.mem_get_info": answering((2**33, 2**33)),
        "torch.cuda.max_memory_allocated": answering(0),
        "torch.cuda.is_current_stream_capturing": answering(False),
        "torch.cuda.get_rng_state": answering(torch.zeros(16, dtype=torch.uint8)),
        "torch.cuda.default_generators": (torch.Generator(),),
        "torch.accelerator.current_accelerator": answering(None),
        "torch.accelerator.synchronize": answering(None),
        "torch._use_cudnn_rnn_flatten_weight": answering(False),
        "torch.autocast": Autocast,
        "torch.is_autocast_enabled": lambda device_type="cuda": is_autocast_enabled("cpu"),
        "torch.get_autocast_dtype": answering(torch.bfloat16),
    }
    for name in ("init", "set_device", "set_rng_state", "synchronize", "empty_cache", "reset_peak_memory_stats"):
        replacements[f"torch.cuda.{name}"] = answering(None)
    with ExitStack() as stack:
        for target, replacement in replacements.items():
            stack.enter_context(patch(target, replacement))
        stack.enter_context(Placement())
        yield CUDA
