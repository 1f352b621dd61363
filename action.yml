name: planexec
description: Plan a task on a strong model, or execute and verify a plan on a cheap one.

inputs:
  command:
    description: plan, handoff or run.
    required: true
  task:
    description: What to do (for plan and run).
  plan-file:
    description: The plan to execute (for handoff), or where to save it (for plan).
  preset:
    description: A preset from the repository's configuration.
  plan:
    description: The model that plans.
  exec:
    description: The model that executes.
  verify:
    description: Commands that must pass, one a line.
  budget:
    description: USD for the whole run.
  trust:
    description: Whether the repository's own commands and Claude settings may apply. Never for a fork's code.
    default: "false"

outputs:
  executable:
    description: The installed planexec, for later steps such as `commit` and `show --markdown`.
    value: ${{ runner.temp }}/planexec/bin/planexec
  status:
    description: The run's status, such as verified or planned.
    value: ${{ steps.planexec.outputs.status }}
  plan-file:
    description: The plan's path.
    value: ${{ steps.planexec.outputs.plan }}
  usd:
    description: What the run cost; empty if the price is unknown.
    value: ${{ steps.planexec.outputs.usd }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.11"
        update-environment: false # the repository's checks keep their own Python
    - name: Install planexec
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: bash "$GITHUB_ACTION_PATH/action/install.sh" "$RUNNER_TEMP/planexec"
    - name: Set up the sandbox
      if: runner.os == 'Linux'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/sandbox.sh"
    - name: Run planexec
      id: planexec
      shell: bash
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_TASK: ${{ inputs.task }}
        INPUT_PLAN_FILE: ${{ inputs.plan-file }}
        INPUT_PRESET: ${{ inputs.preset }}
        INPUT_PLAN: ${{ inputs.plan }}
        INPUT_EXEC: ${{ inputs.exec }}
        INPUT_VERIFY: ${{ inputs.verify }}
        INPUT_BUDGET: ${{ inputs.budget }}
        INPUT_TRUST: ${{ inputs.trust }}
      run: bash "$GITHUB_ACTION_PATH/action/run.sh" "$RUNNER_TEMP/planexec/bin"
