"""Reading `depends_on`, and finding the plans that it names."""

from pathlib import Path

import pytest

from planexec.errors import Invalid
from planexec.plans.dependencies import PlanFile, resolve
from planexec.plans.frontmatter import read_header


def plan(name, header=""):
    return PlanFile(Path("/plans", name), read_header(f"---\n{header}\n---\n").links)


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("---\ndepends_on: [01, 1.10]\n---\n", ("01", "1.10")),
        ("---\ndepends_on:\n  - a # first\n# a remark\n  - 'b'\nwave: 2\n---\n", ("a", "b")),
        ("---\ndepends_on:\n- a\n---\n", ("a",)),
        ("---\ndepends_on: [\n  a,\n]\n---\n", ("a",)),
        ("---\ntitle: Not: valid: YAML\ndependsOn: a, b\n---\n", ("a", "b")),
        ("---\ndepends_on: null\n---\n", ()),
        ("---\ndepends_on: []\n---\n", ()),
        ("---\ndepends_on: [a\n---\n", ("[a",)),
        ('+++\ndepends_on = ["a", 2]\n+++\n', ("a", "2")),
    ],
)
def test_depends_on_is_read_as_written(header, names):
    assert read_header(header).links.depends_on == names


@pytest.mark.parametrize(
    ("parent", "child", "name"),
    [
        (plan("01-schema.md"), "02-api.md", "01-schema.md"),
        (plan("01-schema.md"), "02-api.md", "01-schema"),
        (plan("01-schema.md"), "02-api.md", "1"),
        (plan("x.md", "id: AUTH-1"), "y.md", "AUTH-1"),
        (plan("03-01-PLAN.md"), "03-02-PLAN.md", "03-01"),
        (plan("03-01-PLAN.md"), "03-02-PLAN.md", "01"),
        (plan("03-01-login-PLAN.md"), "03-02-PLAN.md", "3.1"),
        (plan("07-PLAN-1.md"), "07-PLAN-2.md", "07-PLAN-1"),
        (plan("login.md", "phase: 03-auth\nplan: 01"), "y.md", "03-01"),
        (plan("001-auth/plan.md"), "002-api/plan.md", "001-auth"),
        (plan("auth/plan.md"), "api/plan.md", "../auth/plan.md"),
    ],
)
def test_a_plan_is_found_by_any_of_its_names(parent, child, name):
    needs = resolve([plan(child, f"depends_on: [{name}]"), parent])
    assert [need.ancestors for need in needs] == [(1,), ()]


def test_a_plan_that_is_not_given_is_not_mistaken_for_its_phase():
    needs = resolve([plan("01-02-PLAN.md", "depends_on: [01]"), plan("01-03-PLAN.md")])
    assert needs[0] == ((), ("01",))


@pytest.mark.parametrize("name", ["03-auth", "3-Auth", "Phase 3"])
def test_a_phase_stands_for_all_of_its_plans(name):
    phase = [plan(f"03-0{number}-PLAN.md", f"phase: 03-auth\nplan: {number}") for number in (1, 2)]
    needs = resolve([*phase, plan("04-01-PLAN.md", f"phase: 04-api\ndepends_on: [{name}]")])
    assert needs[2] == ((0, 1), ())


def test_a_plan_does_not_wait_for_its_own_phase():
    plans = [plan(name, "phase: auth\ndepends_on: auth") for name in ("a.md", "b.md")]
    assert resolve(plans) == [((), ("auth",))] * 2


def test_in_order_leaves_declared_dependencies_alone():
    plans = [plan("a.md"), plan("b.md"), plan("c.md", "depends_on: a"), plan("d.md")]
    assert [need.ancestors for need in resolve(plans, in_order=True)] == [(), (0,), (0,), (0, 1, 2)]


def test_a_cycle_is_spelt_out():
    plans = [plan("a.md", "depends_on: b"), plan("b.md", "depends_on: c"), plan("c.md", "depends_on: a")]
    with pytest.raises(Invalid, match=r"a\.md needs b\.md needs c\.md needs a\.md"):
        resolve(plans)


def test_a_name_that_fits_two_plans_is_refused():
    with pytest.raises(Invalid, match="could be any of"):
        resolve([plan("01-a.md"), plan("01-b.md"), plan("02.md", "depends_on: 01")])
