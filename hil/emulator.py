"""The built-in board: flash, RAM, a UART and a counter around a core that runs its firmware from reset."""

import ctypes

import unicorn

from rlsgen.errors import RlsgenError, TargetUnreachable
from rlsgen.hil.boards import EMULATED
from rlsgen.hil.cores import Core
from rlsgen.hil.elf import Elf
from rlsgen.hil.frames import CounterKind
from rlsgen.hil.machine import RUNAWAY, UART_BYTES, Machine
from rlsgen.problems import Problem

PERIPHERALS, SYSTEM = 0x4000_0000, 0xE000_0000
FPU_ACCESS = 0xF << 20
COUNTER_AT_RESET = 2**32 - 200_000
"""So that the counter wraps early in every run."""
LARGEST_PUSH = 128
"""Bytes. A push that faults leaves the stack pointer where it was."""


class StackOverflow(RlsgenError):
    exit_status = 1
    code = "stack-overflow"


class EmulatedBoard:
    def __init__(self, elf: Elf, core: Core) -> None:
        memory = EMULATED.memory
        assert memory
        self.machine = machine = Machine(elf, core)
        engine, shared = machine.engine, machine.shared
        engine.mem_map(memory.flash, memory.flash_bytes, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        engine.mem_map(
            memory.ram, elf.address_of("rlsgen_ram_end") - memory.ram, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE
        )
        machine.map_registers(PERIPHERALS, 0x1000, "peripheral")
        engine.mem_write(memory.flash, elf.binary())
        shared.counter_kind = CounterKind.MODELLED if core.cycle_table else CounterKind.INSTRUCTIONS
        shared.cycles, shared.cpuid, shared.stack_floor = COUNTER_AT_RESET, core.part_number << 4, memory.ram
        self._stack_bytes = elf.address_of("rlsgen_stack_top") - memory.ram
        self._elf, self._pc = elf, memory.flash
        if core.is_arm:
            machine.map_registers(SYSTEM, 0x10000, "system")
            stack, self._pc = (int.from_bytes(engine.mem_read(memory.flash + at, 4), "little") for at in (0, 4))
            engine.reg_write(machine.stack_register, stack)

    def exchange(self, received: bytes) -> bytes:
        """Hand these bytes to the UART, run until the firmware waits for more, and give what it sent."""
        machine, shared = self.machine, self.machine.shared
        received = received[:UART_BYTES]  # the rest overruns, as on a real board
        ctypes.memmove(shared.received, received, len(received))
        shared.received_count, shared.received_taken, shared.sent_count, shared.is_idle = len(received), 0, 0, False
        taken, deadline = 0, shared.instructions + RUNAWAY
        while not shared.is_idle:
            try:
                self._pc = machine.run(self._pc)
            except unicorn.UcError as error:
                self._check_stack(int(machine.engine.reg_read(machine.stack_register)) - LARGEST_PUSH)
                raise self._fault(f"crashed at address {machine.pc:#x}: {error}") from None
            self._check_stack(shared.overflowed_to or shared.stack_floor)
            if shared.received_taken > taken:
                taken, deadline = shared.received_taken, shared.instructions + RUNAWAY
            elif shared.instructions > deadline:
                raise self._fault(f"hangs near address {self._pc:#x}")
        # Unicorn's FPU is always on, where a real one would fault.
        if machine.model.has_timed_fpu and shared.cpacr & FPU_ACCESS != FPU_ACCESS:
            raise self._fault("did not switch the FPU on")
        return ctypes.string_at(shared.sent, shared.sent_count)

    def write(self, symbol: str, offset: int, data: bytes) -> None:
        """Into memory, as a debugger would."""
        self.machine.engine.mem_write(self._elf.address_of(symbol) + offset, data)

    def _check_stack(self, lowest: int) -> None:
        if lowest < self.machine.shared.stack_floor:
            cause = f"the firmware overflowed the {self._stack_bytes:,} bytes of stack of the emulated board"
            fix = "if the generated C and the compiler's options are unchanged, report this as a bug in rlsgen"
            raise StackOverflow(Problem(StackOverflow.code, cause, fix))

    def _fault(self, what: str) -> TargetUnreachable:
        core = self.machine.core.name
        return TargetUnreachable(f"the firmware on the emulated {core} {what}; check that --cflags suit this core")
