"""The inner loop, as threaded code: each handler ends by jumping to the next turn's handler.

That jump is hard for the CPU to predict, and a wrong guess lasts until the true target is known.
So a turn's process and handler are fetched two turns early and passed along in registers. Only a
MOV.I onto the very cell makes that fetch stale, and then `resume` fetches again. A warrior that is
alone can look just one turn ahead.

There are two tables of handlers. The measuring ones, which also cope with being alone, serve one
warrior at most unless a battle is filmed, so they are fewer and less specialised.
"""

import platform
from typing import Any, NamedTuple

from llvmlite import ir  # type: ignore[import-untyped]

from corewar.mars.cells import CELL_BYTES, Part, Variant, handler_numbers
from corewar.mars.emitter import WORD, WORD_BYTES, Emitter, Value
from corewar.mars.seat import SLOT_BYTES, Seat
from corewar.mars.semantics import Turn, read_seat


class Registers(NamedTuple):
    """The arguments of every handler. It returns the clock: zero, unless a warrior died."""

    core: Value
    size: Value
    seat: Value
    clock: Value
    address: Value
    next_address: Value
    next_handler: Value


_HANDLER = ir.FunctionType(WORD, [WORD] * len(Registers._fields))
# x86-64's usual conventions have too few argument registers, and make a handler save others.
_CONVENTION = "ghccc" if platform.machine().lower() in ("x86_64", "amd64") else ""


def emit_call(builder: Any, resume: Any, core: Any, size: Any, seat: Any, clock: Any) -> Any:
    """Emit a call that plays from `seat`'s turn until a warrior dies or the clock reaches zero."""
    function = builder.inttoptr(resume, _HANDLER.as_pointer())
    unused = [WORD(ir.Undefined)] * 3
    return builder.call(function, [core, size, seat, clock, *unused], cconv=_CONVENTION)


def handler_table(builder: Any, measuring: bool) -> Any:
    """Emit the handlers, and give the address of their table."""
    module = builder.module
    variants = [each.widened() if measuring else each for each in handler_numbers()]
    handlers = {each: _handler(module, each, measuring) for each in dict.fromkeys(variants)}
    entries = ir.Constant.literal_array([handlers[each] for each in variants])
    table = ir.GlobalVariable(module, entries.type, module.get_unique_name("handlers"))
    table.initializer, table.global_constant, table.linkage = entries, True, "internal"
    return builder.ptrtoint(table, WORD)


def _function(module: Any, name: str) -> tuple[Any, Registers]:
    function = ir.Function(module, _HANDLER, name)
    function.linkage, function.calling_convention = "internal", _CONVENTION
    function.attributes.add("noinline")
    function.attributes.add("nounwind")
    return function, Registers(*Emitter(function).arguments)


def resume_address(builder: Any) -> Any:
    """The address of the way in, which starts at a turn for which nothing has been fetched."""
    if "resume" not in builder.module.globals:
        _, now = _function(builder.module, "resume")
        address, handler = _fetch(now.core, now.seat, now.clock)
        following = _fetch(now.core, *_pass_on(now))
        _jump(handler, Registers(now.core, now.size, now.seat, now.clock, address, *following))
    return builder.ptrtoint(builder.module.globals["resume"], WORD)


def _handler(module: Any, variant: Variant, measuring: bool) -> Any:
    name = ".".join(["measuring" if measuring else "plain", *(part.name for part in variant)])
    function, now = _function(module, name)
    emit = now.core.emit

    def stop(clock: Value) -> None:
        emit.builder.ret(clock.llvm)

    def address_ahead() -> Value:
        return _process(read_seat(now.seat, Seat.AHEAD), now.clock)

    turn = Turn(
        emit,
        now.core,
        now.size,
        now.seat,
        now.clock,
        now.address,
        variant,
        measuring,
        die=lambda: stop(now.clock),
    )
    # The process ahead may be the one that this turn queues. Once that is done the load goes
    # first, so that it need not wait to learn whether this turn's writes to the core overlap it.
    early = address_ahead() if turn.begin() else None
    overwritten = turn.execute()
    ahead = address_ahead() if early is None else early
    handler = _handler_at(now.core, ahead, read_seat(now.seat, Seat.AHEAD_HANDLERS))

    seat, clock = _pass_on(now)
    then = Registers(now.core, now.size, seat, clock, now.next_address, ahead, handler)
    with emit.when(clock.equals(0), likely=False):
        stop(clock)
    if measuring:
        with emit.when(seat.equals(now.seat), likely=True):
            _jump(handler, then._replace(address=ahead))
    if overwritten is not None:
        with emit.when(overwritten.equals(now.next_address), likely=False):
            _jump(Value(emit, resume_address(emit.builder)), then)
    _jump(now.next_handler, then)
    return function


def _pass_on(now: Registers) -> tuple[Value, Value]:
    """The next turn's seat and clock."""
    return read_seat(now.seat, Seat.NEXT), now.clock + read_seat(now.seat, Seat.TICK)


def _process(queue: Value, clock: Value) -> Value:
    return queue.emit.load(queue + clock * SLOT_BYTES, SLOT_BYTES)


def _handler_at(core: Value, address: Value, handlers: Value) -> Value:
    number = core.emit.load(core + address * CELL_BYTES + Part.HANDLER, SLOT_BYTES)
    return core.emit.load(handlers + number * WORD_BYTES, WORD_BYTES)


def _fetch(core: Value, seat: Value, clock: Value) -> tuple[Value, Value]:
    """The address that a seat runs at `clock`, and the handler for what lies there."""
    address = _process(read_seat(seat, Seat.HEAD), clock)
    return address, _handler_at(core, address, read_seat(seat, Seat.HANDLERS))


def _jump(handler: Value, registers: Registers) -> None:
    builder = handler.emit.builder
    function = builder.inttoptr(handler.llvm, _HANDLER.as_pointer())
    arguments = [register.llvm for register in registers]
    builder.ret(builder.call(function, arguments, cconv=_CONVENTION, tail="musttail"))
