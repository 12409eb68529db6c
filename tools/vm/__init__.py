"""A virtual machine with Intel PT, for hosts that have none."""

from tools.vm.errors import MachineError
from tools.vm.machine import Machine, Run

__all__ = ["Machine", "MachineError", "Run"]
