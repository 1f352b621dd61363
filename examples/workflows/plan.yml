# Plans a task into a pull request. Merging that approves the plan, and execute.yml takes it from there.
# It needs "Allow GitHub Actions to create and approve pull requests", under Settings > Actions > General.
name: Plan
on:
  workflow_dispatch:
    inputs:
      task:
        description: What to do
        required: true

permissions:
  contents: write
  pull-requests: write

jobs:
  plan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - id: planexec
        uses: OWNER/planexec@main # wherever you keep planexec
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          command: plan
          task: ${{ inputs.task }}
          plan-file: plans/${{ github.run_id }}.md
          budget: "3"
          trust: "true"
      - name: Open a pull request
        if: steps.planexec.outputs.status == 'planned'
        env:
          GH_TOKEN: ${{ github.token }}
          PLAN: ${{ steps.planexec.outputs.plan-file }}
        run: |
          gh auth setup-git
          git switch -c "plan/$GITHUB_RUN_ID"
          git add -- "$PLAN"
          git -c user.name=planexec -c user.email=planexec@localhost commit -m "Add $PLAN"
          git push origin HEAD
          gh pr create --fill --head "plan/$GITHUB_RUN_ID"
