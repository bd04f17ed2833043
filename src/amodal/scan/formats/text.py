"""Tables of points: XYZ, CSV, TXT and PTS, as programs and spreadsheets save them."""

from itertools import chain, islice
from pathlib import Path

from amodal.errors import InputError
from amodal.scan.collector import Collector
from amodal.scan.formats import columns, rows
from amodal.scan.formats.text_layout import sniff
from amodal.scan.scan import Scan, Source

SNIFFED_LINES = 300


def read(path: Path, collector: Collector) -> Scan:
    with rows.open_text(path) as file:
        start = list(islice(file, SNIFFED_LINES))
        table, first = sniff(start)
        lines, number, count = chain(start[first:], file), first + 1, 0
        layout = columns.by_name(table.names)
        while chunk := list(islice(lines, rows.TEXT_LINES)):
            values = table.parse(chunk, number)
            if not layout.points:
                layout = columns.by_value(values)
            collector.add(*layout.take(values.T))
            number, count = number + len(chunk), count + len(values)
    if count < table.claimed:
        raise InputError(
            f"the file is cut short: it claims {table.claimed:,} points, but {count:,} follow"
        )
    units = columns.declared_units("".join(start[:first]))
    if table.names:
        stated = {columns.split_unit(table.names[index])[1] for index in layout.points} - {None}
        if len(stated) > 1:
            raise InputError("its x, y and z columns have different units")
        units = stated.pop() if stated else units
    return collector.scan(Source(format="text", units=units))
