"""How often up is found, on other scenes than its network was fitted to. It is no timing."""

import numpy as np
from measuring import Options
from scipy.spatial.transform import Rotation
from site_scans import FOOT, KINDS, TO_Y_UP, Case, draw_case, draw_view, generator

from amodal import InputError
from amodal.scan import Scan, level

SEED = 2  # the networks were fitted on seed 1, and the priors' costs chosen on seed 0


def is_right(case: Case) -> bool:
    return level(case.scan, "m").findings.up @ case.up > np.cos(np.radians(4))


def is_taken_for_feet(points: np.ndarray) -> bool:
    try:
        level(Scan(points))
    except InputError as error:
        return "--units ft" in str(error)
    return False


def share(answers: list[bool]) -> str:
    return f"{np.mean(answers):10.1%}" if answers else f"{'':10}"


def up_found(options: Options) -> None:
    count = options.size(200, quick=2)
    print(f"Up within 4°, of {count} scans each; and refused as feet, in metres and in feet")
    titles = ("+Z", "+Y, floor", "+Y, none", "any, floor", "in metres", "in feet")
    print(f"{'':17}", *(f"{title:>10}" for title in titles))
    for kind in KINDS:
        columns: list[list[bool]] = [[] for _ in titles]
        for index in range(count):
            case = draw_case(SEED, kind, index)
            columns[0].append(is_right(case))
            columns[1 if case.has_floor else 2].append(is_right(case.turned(TO_Y_UP)))
            if case.has_floor:
                turn = Rotation.random(random_state=generator(SEED, "attitudes", index))
                columns[3].append(is_right(case.turned(turn)))
            columns[4].append(is_taken_for_feet(case.scan.points))
            if "rooms" in kind:
                columns[5].append(is_taken_for_feet(case.scan.points / FOOT))
        print(f"{kind:17}", *map(share, columns), flush=True)
    print(f"{'depth frames':50}", share([is_right(draw_view(SEED, i)) for i in range(count)]))
