"""The inner loop, as threaded code: each handler ends by jumping to the next turn's handler.

That jump is hard for the CPU to predict, and a wrong guess lasts until the true target is known.
So a turn's process and handler are fetched two turns early and passed along in registers. Only a
MOV.I onto the very cell makes that fetch stale, and it then fetches again. A warrior that is alone
can look just one turn ahead.

Two turns are thus pending at any time, each in a bank of registers. Moving the later one forward
would be a tenth of a handler's work. Instead the banks take turns, and every handler exists once
for each: it plays its own bank's turn, refills that bank, and jumps to the other bank's handler.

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

BANKS = 2


class Pending(NamedTuple):
    """A turn that has been fetched."""

    seat: Value
    address: Value
    handler: Value


# The core, its size, the clock, and both banks. Returns the clock: zero, unless a warrior died.
_HANDLER = ir.FunctionType(WORD, [WORD] * (3 + BANKS * len(Pending._fields)))
# x86-64's usual conventions have too few argument registers, and make a handler save others.
_CONVENTION = "ghccc" if platform.machine().lower() in ("x86_64", "amd64") else ""


def handler_module() -> Any:
    """LLVM IR that defines `resume` and `tables`: the plain one, then the measuring one."""
    module = ir.Module()
    entries = ir.Constant.literal_array([*_table(module, False), *_table(module, True)])
    tables = ir.GlobalVariable(module, entries.type, "tables")
    tables.initializer, tables.global_constant = entries, True
    _resume(module)
    return module


def emit_call(builder: Any, resume: Any, core: Any, size: Any, seat: Any, clock: Any) -> Any:
    """Emit a call that plays from `seat`'s turn until a warrior dies or the clock reaches zero."""
    function = builder.inttoptr(resume, _HANDLER.as_pointer())
    arguments = [core, size, clock, seat]
    arguments += [WORD(ir.Undefined)] * (len(_HANDLER.args) - len(arguments))
    return builder.call(function, arguments, cconv=_CONVENTION)


def _table(module: Any, measuring: bool) -> list[Any]:
    variants = [each.widened() if measuring else each for each in handler_numbers()]
    keys = [(each, bank) for bank in range(BANKS) for each in variants]
    handlers = {key: _handler(module, *key, measuring) for key in dict.fromkeys(keys)}
    return [handlers[key] for key in keys]


def _function(module: Any, name: str) -> tuple[Any, list[Value]]:
    function = ir.Function(module, _HANDLER, name)
    function.calling_convention = _CONVENTION
    function.attributes.add("nounwind")
    return function, Emitter(function).arguments


def _resume(module: Any) -> None:
    """The way in, at a turn for which nothing has been fetched."""
    _, (core, size, clock, seat, *_) = _function(module, "resume")
    turns = [(seat, clock), (read_seat(seat, Seat.NEXT), clock + read_seat(seat, Seat.TICK))]
    banks = [
        _fetch(core, mover, _process(read_seat(mover, Seat.HEAD), time), bank)
        for bank, (mover, time) in enumerate(turns)
    ]
    _jump(core, size, clock, banks, 0)


def _handler(module: Any, variant: Variant, bank: int, measuring: bool) -> Any:
    name = ".".join(["measuring" if measuring else "plain", *(part.name for part in variant)])
    function, (core, size, clock, *registers) = _function(module, f"{name}.{bank}")
    function.linkage = "internal"
    banks = [Pending(*registers[each::BANKS]) for each in range(BANKS)]
    emit, (seat, address, _), other = core.emit, banks[bank], 1 - bank

    def stop(time: Value) -> None:
        emit.builder.ret(time.llvm)

    turn = Turn(emit, core, size, seat, clock, address, variant, measuring, lambda: stop(clock))
    overwritten = turn.execute()

    later = clock + read_seat(seat, Seat.TICK)
    with emit.when(later.equals(0), likely=False):
        stop(later)
    ahead = _process(read_seat(seat, Seat.AHEAD), later)
    # As the last use of the seat, this load can go straight into its register.
    ahead_seat = emit.load_in_order(seat + Seat.AHEAD_SEAT * WORD_BYTES)
    banks[bank] = _fetch(core, ahead_seat, ahead, bank)
    if measuring:
        with emit.when(banks[other].seat.equals(banks[bank].seat), likely=True):  # it is alone
            _jump(core, size, later, banks, bank)
    if overwritten is not None:
        with emit.when(overwritten.equals(banks[other].address), likely=False):
            fresh = banks.copy()
            fresh[other] = _fetch(core, banks[other].seat, banks[other].address, other)
            _jump(core, size, later, fresh, other)
    _jump(core, size, later, banks, other)
    return function


def _process(queue: Value, clock: Value) -> Value:
    return queue.emit.load(queue + clock * SLOT_BYTES, SLOT_BYTES)


def _fetch(core: Value, seat: Value, address: Value, bank: int) -> Pending:
    number = core.emit.load(core + address * CELL_BYTES + Part.HANDLER, SLOT_BYTES)
    table = (Seat.HANDLERS + bank * len(handler_numbers())) * WORD_BYTES
    return Pending(seat, address, core.emit.load(seat + number * WORD_BYTES + table, WORD_BYTES))


def _jump(core: Value, size: Value, clock: Value, banks: list[Pending], bank: int) -> None:
    builder = core.emit.builder
    function = builder.inttoptr(banks[bank].handler.llvm, _HANDLER.as_pointer())
    # The handlers go last, which on x86-64 puts them in registers that a tail call can jump to.
    registers = [core, size, clock, *(each for pair in zip(*banks, strict=True) for each in pair)]
    arguments = [register.llvm for register in registers]
    builder.ret(builder.call(function, arguments, cconv=_CONVENTION, tail="musttail"))
