def handoff_usd(world, heading):
    world.write({"p.md": "".join(f"{heading} {number}\n{'word ' * 16_000}\n" for number in range(1, 11))})
    _, result = world.json("quote", "p.md", "--context", "300k", "--exec", "haiku")
    [handoff] = [estimate for estimate in result["quote"]["estimates"] if estimate["route"] == "handoff"]
    return handoff["total_usd"]


def test_a_plan_that_goes_in_parts_is_quoted_below_the_price_step(world):
    assert handoff_usd(world, "## Step") < handoff_usd(world, "Part") / 2
