name: tfshim check
description: Fail on static-graph TensorFlow 1 and outdated RLlib code, with annotations and a job summary.
inputs:
  paths:
    description: Files and folders to check, one on each line.
    default: .
  ray:
    description: The Ray to run on. By default, that of pyproject.toml, or else the newest.
    default: ""
  baseline:
    description: A baseline file. Only findings that are not in it fail.
    default: ""
  python:
    description: A Python of 3.10 or newer. It needs neither TensorFlow nor Ray.
    default: python3
runs:
  using: composite
  steps:
    - name: Install tfshim
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/tfshim"
        "$RUNNER_TEMP/tfshim/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    - name: Check
      shell: bash
      # Inputs travel in the environment, so that none of them is ever read as shell code.
      env:
        PATHS: ${{ inputs.paths }}
        RAY: ${{ inputs.ray }}
        BASELINE: ${{ inputs.baseline }}
      run: |
        paths=()
        while IFS= read -r path; do if [ -n "$path" ]; then paths+=("$path"); fi; done <<< "$PATHS"
        check() {
          "$RUNNER_TEMP/tfshim/bin/tfshim" check --format "$1" \
            ${RAY:+"--ray=$RAY"} ${BASELINE:+"--baseline=$BASELINE"} -- "${paths[@]}"
        }
        # The second run is answered from the cache, and its exit code is the step's.
        check markdown >> "${GITHUB_STEP_SUMMARY:-/dev/null}" 2> /dev/null || true
        check github
