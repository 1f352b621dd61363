"""How often a task that the subagent hook moves down is really easy. The labels in tasks.tsv are model-labelled."""

from pathlib import Path

from planexec.policy.difficulty import assess


def main() -> None:
    labels = []
    labels_of_moved = []
    for line in Path(__file__).with_name("tasks.tsv").read_text().splitlines():
        label, task = line.split("\t")
        labels.append(label)
        is_moved_down, _ = assess(task)
        if is_moved_down:
            labels_of_moved.append(label)
    print(
        f"Of {len(labels)} tasks ({labels.count('easy')} easy), {len(labels_of_moved)} are moved down; "
        f"{labels_of_moved.count('easy')} of those are easy."
    )


if __name__ == "__main__":
    main()
