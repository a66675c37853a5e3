"""Events cut an engine's rows into lives, each with its own age and its own end."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedphm.errors import DataError
from fedphm.registry import parse_config
from fedphm.rul.data.partition import assign_engines
from fedphm.rul.data.reader import read_histories
from fedphm.rul.data.split import split_records

EGT = parse_config({"settings": "", "sensors": "egt"})
EVENTS = "unit,cycle,event"


def rows(**cycles):
    return "unit,cycle,egt " + " ".join(f"{u},{c},{c}" for u in cycles for c in cycles[u])


def lives(fleet):
    """Each life's id, ages, what was left, and whether it failed."""
    ages = [part.tolist() for part in np.split(fleet.cycle, fleet.first[1:])]
    return list(zip(fleet.units, ages, fleet.left.tolist(), fleet.known.tolist(), strict=True))


def test_a_failure_or_an_overhaul_ends_a_life_and_anything_else_is_maintenance(training):
    fleet = training(
        rows(A=[1, 2, 3, 6, 7, 8, 9], B=[1, 2]),
        f"{EVENTS} A,7,Overhaul A,1,wash A,1,wash A,4,FAILURE A,6,borescope A,7,wash C,1,failure",
    )
    assert lives(fleet) == [
        ("A", [1, 2, 3], 1, True),
        ("A", [2, 3], 0, False),
        ("A", [1, 2], 0, False),
        ("B", [1, 2], 0, False),
    ]
    assert fleet.origin.tolist() == [0, 4, 7, 0]
    assert fleet.maintained.tolist() == [0, 1, 1, 0, 1, 0, 0, 0, 0]


@given(
    st.lists(
        st.lists(st.tuples(st.integers(3, 6), st.booleans()), min_size=1, max_size=4), min_size=1
    ),
    st.sampled_from(["cycle", "time", "both", "restarting"]),
    st.randoms(),
)
def test_lives_come_back_whatever_the_clock_and_the_order_of_rows(engines, clock, random):
    readings, events, expected = [], [], []
    for unit, plan in enumerate(engines):
        count = 0
        for length, failed in plan:
            for age in range(1, length + 1):
                count += 1
                day = pd.Timestamp("2024-02-20") + pd.Timedelta(days=count)
                stamp = {
                    "unit": unit,
                    "cycle": age if clock == "restarting" else count,
                    "time": day,
                }
                readings.append(stamp | {"egt": 1})
            events.append(stamp | {"event": "failure" if failed else "overhaul"})
            expected.append((str(unit), list(range(1, length + 1)), 0, failed))
        if not failed:
            expected.append((str(unit), [0], 0, False))
    random.shuffle(readings)
    random.shuffle(events)
    unused = {"cycle": ["time"], "time": ["cycle"]}.get(clock, [])
    readings, events = (pd.DataFrame(each).drop(columns=unused) for each in (readings, events))
    assert lives(read_histories(readings, EGT, events)) == expected


def test_an_engine_fresh_from_an_overhaul_is_not_judged_by_its_earlier_life(flying, training):
    tables = (
        rows(A=[1, 2], B=[1, 2], C=[1, 2], D=[1, 2]),
        f"{EVENTS} A,5,overhaul B,2,overhaul B,2,failure C,4,failure D,3,overhaul D,9,failure",
    )
    fleet = flying(*tables)
    earlier = [("A", [1, 2], 3, False), ("B", [1, 2], 0, True), ("C", [1, 2], 2, True)]
    earlier.append(("D", [1, 2], 1, False))
    assert lives(training(*tables)) == earlier
    assert [life for life in lives(fleet) if life not in earlier] == [
        ("A", [0], 0, False),
        ("B", [0], 0, False),
        ("D", [0], 6, True),
    ]
    assert fleet.origin.tolist() == [0, 5, 0, 2, 0, 0, 3]
    assert np.isnan(fleet.sensors[fleet.cycle == 0]).all()


def test_with_dates_alone_life_is_counted_in_days(training):
    fleet = training(
        "unit,time,egt A,2024-01-01,1 A,2024-01-03~12:00,1 A,2024-06-01,1 B,2024-01-11,1",
        "unit,time,event A,2024-01-03,failure A,2024-06-05,failure B,2024-01-01,overhaul",
    )
    assert fleet.in_days
    assert lives(fleet) == [("A", [1, 3.5], 0, True), ("A", [1], 4, True), ("B", [10], 0, False)]
    assert fleet.time[:2].tolist() == [19723, 19725.5]


def test_an_event_with_only_a_date_is_placed_by_the_engines_rate_of_use(training):
    fleet = training(
        "unit,cycle,time,egt A,1,2024-01-01,1 A,21,2024-01-11,1 A,25,2024-05-01,1 "
        "B,1,2024-01-01,1 B,21,2024-01-11,1",
        "unit,time,event A,2024-02-01,failure B,2024-01-16,failure",
    )
    assert lives(fleet) == [("A", [1, 21], 3, True), ("A", [1], 0, False), ("B", [1, 21], 10, True)]


@pytest.mark.parametrize("cycle", ["1003", '"1,003"', "1.003", "1003.0"])
@pytest.mark.parametrize("word", ["Failure.", "ｆａｉｌｕｒｅ"])
def test_an_event_as_people_type_it(training, cycle, word):
    fleet = training(rows(A=[1000, 1001]), f"{EVENTS} A,{cycle},{word}")
    assert lives(fleet) == [("A", [1000, 1001], 2, True)]


def test_a_later_overhaul_adds_nothing_to_a_life_that_it_does_not_show_to_go_on(training):
    dated = "unit,time,egt,failed A,2024-01-01,1,0", "unit,time,event A,2024-03-01,overhaul"
    assert lives(training(*dated)) == [("A", [1], 0, False)]
    marked = "unit,cycle,egt,failed A,1,1,1", f"{EVENTS} A,9,overhaul"
    assert lives(training(*marked)) == [("A", [1], 0, True)]


def test_each_nodes_files_of_a_split_give_its_share(records, training, tmp_path):
    readings = spans(**{"A": (1, 9), "B7": (1, 4), "B7-2": (5, 8)})
    events = f"{EVENTS} A,3,failure A,4,wash A,6,overhaul A,12,failure"
    whole = training(readings, events)
    for node, tables in enumerate(split_records(records(readings, events), "modulo", 2)):
        own = training(*(table.to_csv(index=False) for table in tables))
        share = whole.select(assign_engines(whole, "modulo", 2) == node)
        assert (own.fingerprint, own.origin.tolist()) == (share.fingerprint, share.origin.tolist())


def test_the_failed_column_and_the_option_speak_of_the_life_that_no_event_ends(training):
    overhaul = f"{EVENTS} A,1,overhaul"
    marked = "unit,cycle,egt,failed A,1,1,{} A,2,1,{}"
    assert training(marked.format(1, 1), overhaul).known.tolist() == [False, True]
    assert training(marked.format(1, 0), overhaul).known.tolist() == [True, False]
    assert training(rows(A=[1, 2]), overhaul, run_to_failure=True).known.tolist() == [False, True]
    assert training(rows(A=[1, 2]), EVENTS).known.tolist() == [False]


def test_engines_that_the_file_says_have_failed_are_known_to_predict(flying):
    marked = "unit,cycle,egt,failed,rul A,1,1,{0},0 B,1,1,, C,1,1,{0},40"
    assert flying(marked.format(1)).known.tolist() == [True, False, False]
    assert not flying(marked.format("")).known.any()
    assert not flying(rows(A=[1]), columns={"failed": "Removed"}).known.any()


def test_test_labels_are_of_each_engines_last_life(labelled):
    fleet = labelled("unit,cycle,egt,rul A,1,1, A,2,1,8 A,3,1,7", f"{EVENTS} A,1,failure")
    assert lives(fleet) == [("A", [1, 2], 7, True)]


def test_events_go_by_the_readings_names_or_by_their_own(training):
    readings, names = "ESN,CSN,egt A,1,1", {"unit": "ESN", "cycle": "CSN"}
    for events, settings in (
        ("ESN,CSN,event A,1,failure", {}),
        (f"{EVENTS} A,1,failed", {}),
        ("ESN,CSN,Why A,1,failure", {"event_columns": {"event": "why"}}),
        (f"{EVENTS} A,1,UER", {"event_names": {"uer": "failure"}}),
    ):
        assert training(readings, events, columns=names, **settings).known.tolist() == [True]


@pytest.mark.parametrize(
    ("events", "message"),
    [
        (f"{EVENTS} 007,1,HPT~failure", "line 2: event is 'HPT failure', which may or may not"),
        (f"{EVENTS} B,1,failure", "names none of the engines"),
        (f"{EVENTS} 007,1,", "line 2: event is empty"),
        (f"{EVENTS} 007,1,wash 007,,failure", "line 3: cycle is empty, and every event needs"),
        (f"{EVENTS} 7,1,failure", "line 2: unit is '7', and the readings have 007"),
        ("unit,time,event 007,2024-01-01,failure", "places events by time, which the readings"),
        ("unit,cycle,what 007,1,failure", "no column event"),
        ("unit,when,event 007,1,failure", "An event needs a cycle or a time"),
    ],
)
def test_an_event_that_cannot_be_placed_or_understood_is_refused(training, events, message):
    with pytest.raises(DataError, match=rf"events\.csv.*{message}"):
        training(rows(**{"007": [1, 2]}), events)


def test_cycles_and_dates_that_disagree_are_refused(flying):
    dated = "unit,cycle,time,egt A,5,2024-01-01,1 A,{},2024-06-01,1"
    with pytest.raises(DataError, match="line 2: engine A has cycle 5 dated before its cycle 2"):
        flying(dated.format(2))
    with pytest.raises(DataError, match=r"line 3 comes before .* by cycle and after it by date"):
        flying(dated.format(9), "unit,cycle,time,event A,4000,2024-03-01,overhaul")


def test_a_time_column_that_holds_no_dates_is_left_out_beside_cycles(flying):
    assert np.isnan(flying("unit,cycle,time,egt A,1,01:35,1").time).all()
    with pytest.raises(DataError, match="time is '01:35', not a date"):
        flying("unit,time,egt A,01:35,1")


def test_phases_have_one_code_everywhere_and_order_a_cycles_rows(flying):
    header = "unit,cycle,phase,egt,failed"
    one = flying(f"{header} A,1,Take-off,1,0 A,1,cruise,2,0 A,2,TAKE~OFF,1,1 A,2,cruise,2,0")
    other = flying(f"{header} B,1,Cruise,2,0 B,1,takeoff,1,0")
    assert one.phase.tolist() == [601, 892] * 2 == other.phase.tolist() * 2
    assert one.sensors[:2].tolist() == other.sensors.tolist()
    assert one.known.tolist() == [True]
    with pytest.raises(DataError, match="same code as"):
        flying(f"{header} " + " ".join(f"A,1,p{n},1,0" for n in range(200)))


@pytest.mark.parametrize("partition", ["modulo", "lifespan"])
def test_all_lives_of_an_engine_are_on_one_node(training, partition):
    fleet = training(rows(A=range(1, 9), B=range(1, 4)), f"{EVENTS} A,1,failure B,1,failure")
    first, second, third, fourth = assign_engines(fleet, partition, 2)
    assert first == second != third == fourth


def spans(**spans):
    return rows(**{unit: range(first, last + 1) for unit, (first, last) in spans.items()})


@pytest.mark.parametrize(
    ("ids", "origins"),
    [
        ("731 731-2 731-3", [0, 20, 30]),
        ("ESN-7a ESN-7b ESN-7c", [0, 20, 30]),
        ("7_life1 7_life2 7_life3", [0, 20, 30]),
        ("ESN-1 ESN-2 ESN-3", [0, 0, 0]),
    ],
)
def test_a_new_id_that_carries_on_its_namesakes_count_is_new(flying, ids, origins):
    readings = spans(**dict(zip(ids.split(), [(1, 20), (21, 30), (31, 35)], strict=True)))
    assert flying(readings).origin.tolist() == origins
    assert flying(readings, age_from="cycle").origin.tolist() == [0, 0, 0]
    assert flying(readings, age_from="first-row").origin.tolist() == [0, 20, 30]


@pytest.mark.parametrize("seed", range(5))
def test_unrelated_ids_are_new_only_if_the_whole_fleet_shows_the_habit(seed):
    rng = np.random.default_rng(seed)
    ends = rng.integers(130, 360, 50)

    def origins(starts):
        cycles = [range(1, end + 1) for end in ends] + [range(s, s + 150) for s in starts]
        frame = pd.DataFrame({"cycle": cycles, "egt": 1}).rename_axis("unit").explode("cycle")
        return read_histories(frame, EGT).origin[len(ends) :].tolist()

    assert origins(ends + 1) == ends.tolist()
    assert not any(origins(rng.integers(130, 360, 50)))
    assert not any(origins([ends[0] + 1] * 50))
    assert not any(origins([ends[0] + 1]))


def test_an_overhaul_before_the_first_row_sets_a_late_starters_age(flying):
    fleet = flying(spans(A=(140, 141), B=(140, 141)), f"{EVENTS} B,130,overhaul")
    assert fleet.cycle.tolist() == [140, 141, 10, 11]
