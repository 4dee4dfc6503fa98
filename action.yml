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
    description: A shell command that reads the input on stdin and prints the answer.
  dataset:
    description: The dataset file.
  runs:
    description: The least number of times that each case is replayed.
  model:
    description: Models to make ready, one a line.
  ollama-url:
    description: Use this Ollama server instead of the one in the image.
  timeout:
    description: Seconds allowed for one trial.
  out:
    description: The folder for the reports.
  name:
    description: Tells this gate's comment from another's on the same pull request.
  working-directory:
    description: Where the gate runs, relative to the workspace.
    default: .
  pass-env:
    description: Names of the job's variables to pass into the container, separated by spaces or lines.
  image:
    description: Run this image instead of building the action's Dockerfile.
  github-token:
    description: Posts the comment. Needs write access to pull requests.
    default: ${{ github.token }}

outputs:
  verdict:
    description: pass, regression, undecided, or invalid for bad settings or input.
    value: ${{ steps.gate.outputs.verdict }}

runs:
  using: composite
  steps:
    - id: gate
      name: Run the gate
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/scripts/action"
      env:
        GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_AGENT: ${{ inputs.agent }}
        INPUT_AGENT_CMD: ${{ inputs.agent-cmd }}
        INPUT_DATASET: ${{ inputs.dataset }}
        INPUT_IMAGE: ${{ inputs.image }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_OLLAMA_URL: ${{ inputs.ollama-url }}
        INPUT_OUT: ${{ inputs.out }}
        INPUT_PASS_ENV: ${{ inputs.pass-env }}
        INPUT_RUNS: ${{ inputs.runs }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
