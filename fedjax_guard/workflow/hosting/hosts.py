"""What the hosts of a run tell each other between compiled steps.

All hosts run the same code in step, and only the first touches the run's folder. So every host must
make each of these calls, in the same order. In a single process they cost nothing.
"""

import contextlib
import copy
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import jax
import numpy as np
from flax import serialization
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from fedjax_guard import __version__
from fedjax_guard.errors import InputError
from fedjax_guard.federated import mesh

# Messages travel in frames of two sizes, so that little is compiled and memory is bounded.
_FIRST_FRAME, _FRAME, _LENGTH_BYTES = 2**12, 2**21, 8
_Value = TypeVar("_Value")


def greet() -> None:
    """Opens every link while all hosts are here: Gloo waits only 30 seconds for a latecomer."""
    require_same({"fedjax_guard": __version__, "jax": jax.__version__, "numpy": np.__version__})
    devices = mesh.all_devices()
    echo = functools.partial(mesh.map_over, devices, lambda _, item: item, ())
    jax.jit(echo)(np.arange(devices.size)).block_until_ready()


def is_first() -> bool:
    """Tells whether this is the host that writes."""
    return jax.process_index() == 0


def gather(value: _Value) -> list[_Value]:
    """Gives every host's value: NumPy arrays and JSON's types, in lists, tuples and dicts.

    Another host's tuples come as lists.
    """
    if jax.process_count() == 1:
        return [value]
    message = _encode(value)
    first = _exchange(message, 0, _FIRST_FRAME)
    ends = [int.from_bytes(frame[:_LENGTH_BYTES].tobytes()) for frame in first]
    heard = {host: bytearray(frame) for host, frame in enumerate(first)}
    del heard[jax.process_index()]
    for start in range(_FIRST_FRAME, max(ends), _FRAME):
        frames = _exchange(message, start, _FRAME)
        for host, theirs in heard.items():
            theirs.extend(frames[host, : max(ends[host] - start, 0)].data)
    del message
    return [
        _decode(heard.pop(host), end) if host in heard else value for host, end in enumerate(ends)
    ]


def by_client(own: dict[int, _Value]) -> dict[int, _Value]:
    """Joins what the hosts have to say of their own clients, in the clients' order."""
    if jax.process_count() == 1:
        return own
    return dict(sorted(itertools.chain(*gather(list(own.items()))), key=lambda pair: pair[0]))


def from_first(make: Callable[[], _Value]) -> _Value:
    """Calls `make` on the first host alone, and gives all hosts its value or its refusal."""
    with together():
        value = make() if is_first() else None
    return gather(value)[0]  # type: ignore[return-value]


@contextlib.contextmanager
def together() -> Iterator[None]:
    """Waits for all hosts to get through the block. Bad input at any of them stops them all."""
    try:
        yield
    except InputError as error:
        gather(str(error))
        raise
    for host, refusal in enumerate(gather(None)):
        if refusal is not None:
            raise InputError(f"On host {host}: {refusal}")


def require_one(what: str) -> None:
    """Refuses what cannot run across hosts."""
    if jax.process_count() > 1:
        raise InputError(f"{what} runs on one host, not on {jax.process_count()}. Drop --hosts.")


def require_same(facts: dict[str, Any]) -> None:
    """Refuses hosts that differ in any of the facts, since they would not stay in step."""
    first, *others = gather(facts)
    for host, theirs in enumerate(others, 1):
        if name := next((name for name in first if first[name] != theirs.get(name)), None):
            raise InputError(
                f"Hosts 0 and {host} differ in {name}: {first[name]} and {theirs.get(name)}. Give "
                "every host the same flags, data and software."
            )


def _listed(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _listed(item) for name, item in value.items()}
    return list(map(_listed, value)) if isinstance(value, list | tuple) else value


def _encode(value: Any) -> bytes:
    body = serialization.msgpack_serialize(_listed(value), in_place=True)
    return (_LENGTH_BYTES + len(body)).to_bytes(_LENGTH_BYTES) + body


def _decode(message: bytearray, end: int) -> Any:
    del message[end:], message[:_LENGTH_BYTES]
    value = serialization.msgpack_restore(message)  # type: ignore[arg-type]
    message.clear()
    return copy.deepcopy(value)  # its arrays are read-only


def _exchange(message: bytes, start: int, size: int) -> np.ndarray:
    """Sends a part of this host's message, padded, and gives that part of every host's."""
    frame = np.frombuffer(message[start : start + size].ljust(size, b"\0"), np.uint8)
    divided, join = _channel()
    frames = jax.make_array_from_callback((jax.process_count() * size,), divided, lambda _: frame)
    return np.asarray(join(frames)).reshape(-1, size)


@functools.cache
def _channel() -> tuple[NamedSharding, Callable[[jax.Array], jax.Array]]:
    speakers = [
        next(device for device in jax.devices() if device.process_index == host)
        for host in range(jax.process_count())
    ]
    line = Mesh(np.array(speakers), ("hosts",))
    whole = NamedSharding(line, PartitionSpec())
    return NamedSharding(line, PartitionSpec("hosts")), jax.jit(lambda x: x, out_shardings=whole)
