# Hands off each newly merged plan in a job of its own, and opens a pull request if its checks pass.
# It needs "Allow GitHub Actions to create and approve pull requests", under Settings > Actions > General.
name: Execute
on:
  push:
    branches: [main]
    paths: ["plans/*.md"]

permissions:
  contents: write
  pull-requests: write

defaults:
  run:
    shell: bash # which, unlike the default, fails a step if any part of a pipeline fails

jobs:
  find:
    runs-on: ubuntu-latest
    outputs:
      plans: ${{ steps.added.outputs.plans }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - id: added
        env:
          BEFORE: ${{ github.event.before }}
        run: |
          git cat-file -e "$BEFORE" || git fetch origin "$BEFORE" # after a force push, no branch has it
          plans=$(git diff -z --name-only --diff-filter=A "$BEFORE" HEAD -- 'plans/*.md' | jq -Rsc 'split("\u0000")[:-1]')
          echo "plans=$plans" >> "$GITHUB_OUTPUT"

  execute:
    needs: find
    if: needs.find.outputs.plans != '[]'
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        plan: ${{ fromJSON(needs.find.outputs.plans) }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the drift check needs the plan's base commit
          persist-credentials: false
      # Install what your `verify` commands need here.
      - id: planexec
        uses: OWNER/planexec@main # wherever you keep planexec
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          command: handoff
          plan-file: ${{ matrix.plan }}
          exec: haiku
          budget: "2"
          trust: "true"
      - name: Open a pull request
        if: steps.planexec.outputs.status == 'verified' || steps.planexec.outputs.status == 'passed'
        env:
          GH_TOKEN: ${{ github.token }}
          PLANEXEC: ${{ steps.planexec.outputs.executable }}
          BRANCH: planexec/${{ github.run_id }}-${{ strategy.job-index }}
        run: |
          gh auth setup-git
          git config user.name planexec
          git config user.email planexec@localhost
          "$PLANEXEC" commit --branch "$BRANCH" # the run's changes, without what the checks wrote
          git push origin HEAD
          "$PLANEXEC" show --markdown | gh pr create --head "$BRANCH" --title "$(git log -1 --format=%s)" --body-file -
