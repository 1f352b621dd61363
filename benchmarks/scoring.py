"""How often a task that the subagent hook moves down is really easy. The labels in tasks.tsv are model-labelled."""

from pathlib import Path

from planexec.policy.difficulty import assess

if __name__ == "__main__":
    tasks = [line.split("\t") for line in Path(__file__).with_name("tasks.tsv").read_text().splitlines()]
    moved = [label for label, text in tasks if assess(text)[0]]
    easy = sum(label == "easy" for label, _ in tasks)
    print(
        f"{len(tasks)} tasks, {easy} easy. Moved down: {len(moved)}, of which {moved.count('easy') / len(moved):.1%} easy."
    )
