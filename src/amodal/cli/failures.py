"""What the command says, and exits with, when something goes wrong."""

import traceback

from amodal.cli.text import note
from amodal.errors import InputError

FAILURE, BAD_INPUT = 1, 2


def explain(error: Exception) -> int:
    """Print the cause and return the exit status. Only a fault of ours gets a traceback."""
    from amodal.cgca.limits import is_out_of_memory

    match error:
        case InputError():
            note(f"error: {error}")
            return BAD_INPUT
        case OSError(filename=str(name), strerror=str(cause)):
            note(f"error: {name}: {cause}")
        case OSError():
            note(f"error: {error}")
        case _ if is_out_of_memory(error):
            note(
                "error: out of memory; try fewer --samples, a part of the scan with --region, "
                "or --device cpu in place of a GPU"
            )
        case _:
            traceback.print_exception(error)
    return FAILURE
