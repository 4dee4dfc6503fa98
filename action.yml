name: Agent regression gate
description: Replay an LLM agent's regression dataset on Ollama, comment on the pull request, and fail on a regression.
branding:
  icon: shield
  color: green

# An input left empty falls back to its GATE_* variable, then gate.toml, then the command's default.
inputs:
  agent:
    description: The agent, as module:function, imported from the working directory.
  agent-cmd:
    description: The agent, as a shell command that reads the input on stdin and prints the answer.
  agent-url:
    description: The agent, as a running service.
  setup:
    description: A command that installs the agent's dependencies, such as pip install -r requirements.txt.
  python:
    description: The interpreter or virtual environment of the agent.
  dataset:
    description: The dataset file.
  tags:
    description: Run only the cases with these tags, one a line.
  runs:
    description: The least number of times that each case is replayed.
  min-pass-rate:
    description: The floor under every case.
  model:
    description: Models to make ready, one a line.
  judge-model:
    description: The model behind judge checks.
  judge-url:
    description: The server of the judge's model.
  user-model:
    description: The model that plays a simulated user.
  ollama-url:
    description: Ollama servers to use instead of starting one, one a line.
  hosted:
    description: The providers that the agent may call, one a line. Each is openai, anthropic, azure, gemini or an address.
  openai-url:
    description: Send the agent's OpenAI-style calls to this hosted API.
  base:
    description: Compare with this git revision. Automatic on a pull request.
  baseline:
    description: Compare with the run stored in this folder of the workspace.
  shard:
    description: Run the I-th of N parts, written I/N.
  jobs:
    description: How many trials run at once, for each server.
  timeout:
    description: Seconds allowed for one trial.
  time-budget:
    description: Seconds allowed for the run. What is still open then is undecided.
  search-time:
    description: Seconds allowed, after a red, for finding the line that caused it. 0 is off.
  cache-size:
    description: The most megabytes of model replies to keep.
  out:
    description: The folder for the reports, inside the workspace.
  name:
    description: Tells this gate's comment, artifact and caches from another's.
  mode:
    description: run replays the dataset, merge joins this workflow's shards, comment posts from a workflow_run job.
    default: run
  runtime:
    description: container, or runner for the job's own toolchain.
    default: container
  image:
    description: Run this image instead of building the action's Dockerfile.
  working-directory:
    description: Where the gate runs, relative to the workspace.
    default: .
  pass-env:
    description: Names of the job's variables to pass into the container, separated by spaces or lines.
  github-token:
    description: Fetches the base and posts the comment. The agent does not get it.
    default: ${{ github.token }}

outputs:
  verdict:
    description: pass, regression, undecided, or invalid for bad settings or input.
    value: ${{ steps.gate.outputs.verdict || steps.setup.outputs.verdict || steps.install.outputs.verdict || steps.plan.outputs.verdict }}
  cases:
    description: How many cases were run.
    value: ${{ steps.gate.outputs.cases }}
  regressed:
    description: How many cases did worse than on the base.
    value: ${{ steps.gate.outputs.regressed }}
  failing:
    description: How many cases are below their floor.
    value: ${{ steps.gate.outputs.failing }}
  known:
    description: How many cases fail on the base too, and are no worse.
    value: ${{ steps.gate.outputs.known }}
  flaky:
    description: How many cases are flaky.
    value: ${{ steps.gate.outputs.flaky }}
  undecided:
    description: How many cases are undecided.
    value: ${{ steps.gate.outputs.undecided }}
  report-path:
    description: The folder that holds the reports.
    value: ${{ steps.gate.outputs.report-path }}

runs:
  using: composite
  steps:
    - id: plan
      name: Read the inputs
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/scripts/action" plan
      env:
        INPUT_JSON: ${{ toJSON(inputs) }}

    # Saved before any of the repository's code has run.
    - id: runtime-cache
      name: Restore the gate
      if: steps.plan.outputs.runtime-key != ''
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.runtime-path }}
        key: ${{ steps.plan.outputs.runtime-key }}
    - id: install
      name: Install the gate
      if: steps.plan.outputs.runtime-key != ''
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/scripts/action" install
      env:
        INPUT_JSON: ${{ toJSON(inputs) }}
    - name: Save the gate
      if: steps.plan.outputs.runtime-key != '' && steps.runtime-cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.runtime-path }}
        key: ${{ steps.plan.outputs.runtime-key }}

    - id: setup-cache
      name: Restore the agent's dependencies
      if: steps.plan.outputs.setup-key != ''
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.setup-path }}
        key: ${{ steps.plan.outputs.setup-key }}
    - id: setup
      name: Set the agent up
      if: steps.plan.outputs.setup-key != ''
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/scripts/action" setup
      env:
        INPUT_JSON: ${{ toJSON(inputs) }}
        INPUT_SETUP_KEY: ${{ steps.plan.outputs.setup-key }}
    - name: Save the agent's dependencies
      if: steps.plan.outputs.setup-key != '' && steps.setup-cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.setup-path }}
        key: ${{ steps.plan.outputs.setup-key }}

    - name: Restore the models
      if: steps.plan.outputs.models-key != ''
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.models-path }}
        key: ${{ steps.plan.outputs.models-key }}
        restore-keys: ${{ steps.plan.outputs.models-prefixes }}
    - name: Restore the model's replies
      if: steps.plan.outputs.replies-key != ''
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.replies-path }}
        key: ${{ steps.plan.outputs.replies-key }}
        restore-keys: ${{ steps.plan.outputs.replies-prefixes }}
    - name: Restore the base's packages
      if: steps.plan.outputs.base-key != ''
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.base-path }}
        key: ${{ steps.plan.outputs.base-key }}
        restore-keys: ${{ steps.plan.outputs.base-prefixes }}
    - name: Restore the branch's history
      if: steps.plan.outputs.branch-history-key != ''
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.branch-history-path }}
        key: ${{ steps.plan.outputs.branch-history-key }}
        restore-keys: ${{ steps.plan.outputs.branch-history-prefixes }}
    - name: Restore the pull request's history
      if: steps.plan.outputs.pull-history-key != ''
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.pull-history-path }}
        key: ${{ steps.plan.outputs.pull-history-key }}
        restore-keys: ${{ steps.plan.outputs.pull-history-prefixes }}
    - name: Download the shards
      if: inputs.mode == 'merge'
      # The gate reports a shard that is missing.
      continue-on-error: true
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        pattern: ${{ steps.plan.outputs.shards }}
        path: ${{ steps.plan.outputs.downloads }}
    - name: Download the report
      if: inputs.mode == 'comment'
      # With no report, the comment has to say so, or an earlier green would stand.
      continue-on-error: true
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        name: ${{ steps.plan.outputs.artifact }}
        path: ${{ steps.plan.outputs.downloads }}
        run-id: ${{ github.event.workflow_run.id }}
        github-token: ${{ inputs.github-token }}

    - id: gate
      name: Run the gate
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/scripts/action" gate
      env:
        INPUT_JSON: ${{ toJSON(inputs) }}
        INPUT_SETUP_KEY: ${{ steps.plan.outputs.setup-key }}

    - name: Upload the reports
      if: always() && steps.gate.outputs.upload != ''
      # A full store changes no verdict. A shard has to fail, or "Re-run failed jobs" would never repeat it.
      continue-on-error: ${{ !startsWith(steps.plan.outputs.artifact, 'gate-shard-') }}
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: ${{ steps.plan.outputs.artifact }}
        path: ${{ steps.gate.outputs.upload }}
        overwrite: true
    - name: Save the model's replies
      if: always() && steps.gate.outputs.replies-key != ''
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.replies-path }}
        key: ${{ steps.gate.outputs.replies-key }}
    - name: Save the branch's history
      if: always() && steps.gate.outputs.branch-history-key != ''
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.branch-history-path }}
        key: ${{ steps.gate.outputs.branch-history-key }}
    - name: Save the pull request's history
      if: always() && steps.gate.outputs.pull-history-key != ''
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.pull-history-path }}
        key: ${{ steps.gate.outputs.pull-history-key }}
    - name: Save the base's packages
      if: always() && steps.gate.outputs.base-key != ''
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.base-path }}
        key: ${{ steps.gate.outputs.base-key }}
    - name: Save the models
      if: always() && steps.gate.outputs.models-key != ''
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.models-path }}
        key: ${{ steps.gate.outputs.models-key }}
