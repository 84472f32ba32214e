name: uncut
description: Runs a prompt or a code review with the uncut coding agent.
branding:
  icon: terminal
  color: gray-dark

inputs:
  prompt:
    description: The task. In a review, what to look for.
  prompt-file:
    description: A file that holds the task, relative to working-directory.
  review:
    description: What to review. One of base, commit and uncommitted.
  ref:
    description: The branch or commit of a review. By default the pull request's base, or HEAD.
  fail-on:
    description: In a review, the priority from which a finding fails the step, such as P1.
  github-token:
    description: With this, a review of a pull request is posted there, each finding on its lines.
  provider:
    description: The provider, such as openai or anthropic. Needed with api-key.
  api-key:
    description: The provider's key, from a secret.
  model:
    description: The model. By default the provider's.
  sandbox:
    description: One of read-only, workspace-write and danger-full-access. By default uncut's own.
  max-cost:
    description: The budget in US dollars.
  config:
    description: The text of a config.toml.
  args:
    description: More arguments for uncut, one on each line, with no quoting.
  working-directory:
    description: The folder to work in.
    default: .
  apparmor:
    description: >-
      With true, sudo loads an AppArmor profile that lets uncut use namespaces, where Ubuntu withholds them.
      By default that is done on GitHub's own runners only.
  binary:
    description: An uncut to use. By default a release's tag gets that release's, and any other ref is built and cached.
  install-only:
    description: With true, it only builds and caches uncut. Run that on the default branch, whose cache all pull requests share.

outputs:
  answer:
    description: The answer. Unset past 400 KB, with a warning.
    value: ${{ steps.run.outputs.answer }}
  answer-file:
    description: A file with the whole answer.
    value: ${{ steps.run.outputs.answer-file }}
  review-file:
    description: A file with a review's verdict and findings as JSON. Unset if there is no verdict.
    value: ${{ steps.run.outputs.review-file }}
  cost-usd:
    description: The cost in US dollars, if it is known.
    value: ${{ steps.run.outputs.cost-usd }}
  exit-code:
    description: The code that uncut exited with. Any but 0 fails the step.
    value: ${{ steps.run.outputs.exit-code }}
  sessions:
    description: The folder with the session's log, to upload as an artifact.
    value: ${{ steps.run.outputs.sessions }}

# Inputs reach the scripts only as variables. In a `run` line, an expression's value would be read as code.
runs:
  using: composite
  steps:
    - id: source
      if: inputs.binary == ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/integrations/github/build" locate'
      env:
        REPOSITORY: ${{ github.action_repository }}
        REF: ${{ github.action_ref }}

    - id: cache
      if: steps.source.outputs.key
      uses: actions/cache/restore@v5
      with:
        key: ${{ steps.source.outputs.key }}
        path: ${{ steps.source.outputs.binary }}

    - if: steps.source.outputs.key && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/integrations/github/build" compile'

    # Saved now and not at the job's end, when the model's commands have run.
    - if: steps.source.outputs.key && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        key: ${{ steps.source.outputs.key }}
        path: ${{ steps.source.outputs.binary }}

    - if: runner.os == 'Linux' && (inputs.apparmor == 'true' || (inputs.apparmor == '' && runner.environment == 'github-hosted'))
      shell: bash
      run: '"$GITHUB_ACTION_PATH/integrations/github/apparmor" "$(realpath -- "$(command -v -- "$BINARY")")"'
      working-directory: ${{ inputs.working-directory }}
      env:
        BINARY: ${{ inputs.binary || steps.source.outputs.binary }}

    - id: run
      if: inputs.install-only != 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/integrations/github/run"'
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_PROMPT: ${{ inputs.prompt }}
        INPUT_PROMPT_FILE: ${{ inputs.prompt-file }}
        INPUT_REVIEW: ${{ inputs.review }}
        INPUT_REF: ${{ inputs.ref }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_PROVIDER: ${{ inputs.provider }}
        INPUT_API_KEY: ${{ inputs.api-key }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_SANDBOX: ${{ inputs.sandbox }}
        INPUT_MAX_COST: ${{ inputs.max-cost }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_BINARY: ${{ inputs.binary || steps.source.outputs.binary }}

    # Only this step has the token. `-I` keeps Python from importing anything of the pull request's.
    - id: comment
      if: ${{ !cancelled() && inputs.github-token != '' && github.event.pull_request && steps.run.outputs.review-file != '' }}
      shell: bash
      run: 'python3 -I "$GITHUB_ACTION_PATH/integrations/github/comment.py"'
      env:
        GITHUB_TOKEN: ${{ inputs.github-token }}
        PULL_NUMBER: ${{ github.event.pull_request.number }}
        HEAD_SHA: ${{ github.event.pull_request.head.sha }}
        REVIEW_FILE: ${{ steps.run.outputs.review-file }}
