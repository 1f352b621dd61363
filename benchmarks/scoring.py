"""How often a task that the subagent hook moves down is really easy. The labels in tasks.tsv are model-labelled."""

from pathlib import Path

from planexec.policy.difficulty import assess

if __name__ == "__main__":
    tasks = [line.split("\t") for line in Path(__file__).with_name("tasks.tsv").read_text().splitlines()]
    moved = [label for label, text in tasks if assess(text)[0]]
    easy = sum(label == "easy" for label, _ in tasks)
    print(f"Of {len(tasks)} tasks ({easy} easy), {len(moved)} are moved down; {moved.count('easy')} of those are easy.")
