import collections
import json
import re

from tests.exports import recordings as known
from tests.exports.recordings import thread_named
from tests.support import flightpt, program, rows, single_step


def layers_of(bundle, *options):
    layers = collections.defaultdict(list)
    for event in json.loads(flightpt("export", bundle, "-f", "htr", *options).stdout):
        assert event["ph"] == "X"
        layers[event["pid"]].append(event)
    return [layers[level] for level in range(len(layers))]


def blocks(layer):
    return [(event["name"].split(": ")[0], event["dur"]) for event in layer]


def merge_once(layer):
    """LLDB's pass as its documentation has it, on (first address, length) pairs."""
    before, after = collections.defaultdict(set), collections.defaultdict(set)
    for (a, _), (b, _) in zip(layer, layer[1:]):
        after[a].add(b)
        before[b].add(a)
    merged = [layer[0]]
    for (a, _), (b, length) in zip(layer, layer[1:]):
        if len(after[a]) > 1 or len(before[b]) > 1 or a == layer[-1][0]:
            merged.append((b, length))
        else:
            merged[-1] = merged[-1][0], merged[-1][1] + length
    return merged


def expected_layers(addresses):
    layers = [[(address, 1) for address in addresses]]
    while len(merged := merge_once(layers[-1])) < len(layers[-1]):
        layers.append(merged)
    return layers


def test_lldbs_own_example(untimed):
    instructions, merged = layers_of(untimed)

    assert len(instructions) == 21
    assert blocks(merged) == [
        ("0x400511", 3),
        *[("0x400529", 2), ("0x400521", 2)] * 4,
        ("0x400529", 2),
    ]
    assert merged[0]["args"] == {
        "Metadata": {"Number of Instructions": 3, "Functions": []}
    }


def test_layers_are_those_of_the_single_stepped_program(recorded):
    bundle = recorded("user")
    steps = [hex(address) for address in single_step(program("deterministic"))]
    layers = layers_of(bundle, "--comm", "deterministic")

    assert [blocks(layer) for layer in layers] == expected_layers(steps)
    for layer in layers:
        ends = [event["ts"] + event["dur"] for event in layer]
        assert [event["ts"] for event in layer] == [0, *ends[:-1]]


def test_a_start_in_the_midst_of_a_block_can_give_further_layers(recorded):
    bundle = recorded("user")
    cook = "--tid", thread_named(bundle, "cook")["tid"]
    chop = rows("calls", bundle, *cook, "--function", "chop", "--depth", 0)[-1]
    for step in range(5):
        start = chop["start_ns"] + chop["duration_ns"] * step // 5
        chosen = *cook, "--from", f"{start}ns"
        addresses = [row["ip"] for row in rows("insns", bundle, *chosen) if "ip" in row]

        assert list(map(blocks, layers_of(bundle, *chosen))) == expected_layers(
            addresses
        )


def test_blocks_count_the_functions_that_they_call(recorded):
    bundle = recorded("user")
    (late,) = rows("calls", bundle, "--function", "restock", "--depth", 0)
    chosen = "--tid", late["tid"], "--from", f"{late['start_ns'] + 1000}ns"
    calls = collections.Counter()
    for event in layers_of(bundle, *chosen)[-1]:
        listed = event["args"]["Metadata"]["Functions"]
        counts = {
            m[1]: int(m[2]) for m in map(re.compile(r"\((.*): (\d+)\)").match, listed)
        }
        calls.update(counts)
        if counts:
            assert counts[event["name"].split(": ")[1]] == max(counts.values())

    assert calls["chop"] == known.ORDERS - known.LATE_ORDER
    assert calls["cut"] == 40 * calls["chop"]


def test_gaps_show_in_every_layer(recorded):
    bundle = recorded("overflow")
    cook = thread_named(bundle, "cook")
    layers = layers_of(bundle, "--tid", cook["tid"])
    errors = [
        [e["ts"] for e in layer if e["name"].startswith("error: ")] for layer in layers
    ]

    assert len(layers) > 1 and len(errors[0]) == cook["gaps"] > 0
    assert all(each == errors[0] for each in errors)
    assert cook["instructions"] == sum(
        event["args"]["Metadata"]["Number of Instructions"] for event in layers[-1]
    )
