"""Asks Perfetto's own engine about a file, in the terms of trace_processor.proto."""

import json
from pathlib import Path

from tests.support import run

RELAY = Path(__file__).with_name("perfetto_relay.js")
PIECE_BYTES = 8 << 20
APPEND, FINALIZE, QUERY = 1, 2, 3
# Field numbers.
MESSAGE, SEQUENCE, METHOD = 1, 1, 2
APPEND_DATA, APPEND_RESULT, QUERY_ARGUMENTS, QUERY_RESULT = 101, 201, 103, 203
SQL, ERROR, BATCH, STRING_CELLS = 1, 2, 3, 5


def varint(number):
    low, rest = number & 127, number >> 7
    return bytes([low | 128]) + varint(rest) if rest else bytes([low])


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def take_varint(data, at):
    end = next(i for i in range(at, len(data)) if data[i] < 128) + 1
    return sum((byte & 127) << 7 * i for i, byte in enumerate(data[at:end])), end


def values(data, number, *inner):
    """Each value of that field, or of the fields that `inner` names within it."""
    at = 0
    while at < len(data):
        key, at = take_varint(data, at)
        value, at = take_varint(data, at)
        if key & 7:
            value, at = data[at : at + value], at + value
        if key >> 3 == number:
            yield from values(value, *inner) if inner else [value]


def requests(trace, queries):
    for at in range(0, len(trace), PIECE_BYTES):
        yield field(METHOD, APPEND) + field(APPEND_DATA, trace[at : at + PIECE_BYTES])
    yield field(METHOD, FINALIZE)
    for columns, source in queries:
        sql = (
            "select json_group_array(json(row)) "
            f"from (select json_array({columns}) as row from {source})"
        )
        yield field(METHOD, QUERY) + field(QUERY_ARGUMENTS, field(SQL, sql.encode()))


def query(engine, file, queries):
    """The rows of `select COLUMNS from SOURCE`, for each such pair."""
    asked, answered = file.with_suffix(".requests"), file.with_suffix(".replies")
    with asked.open("wb") as stream:
        for sequence, request in enumerate(requests(file.read_bytes(), queries)):
            stream.write(field(MESSAGE, field(SEQUENCE, sequence) + request))
    run("node", RELAY, engine, asked, answered)
    replies = answered.read_bytes()
    for result in APPEND_RESULT, QUERY_RESULT:
        assert list(values(replies, MESSAGE, result, ERROR)) == []
    cells = values(replies, MESSAGE, QUERY_RESULT, BATCH, STRING_CELLS)
    answers = [json.loads(cell.rstrip(b"\0")) for cell in cells if cell]
    assert len(answers) == len(queries)
    return answers
