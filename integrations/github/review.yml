# Reviews each pull request, posts each finding on its lines, and fails on one of P1 or worse.
# Copy it to .github/workflows/, and put the repository that you take uncut from in place of OWNER/uncut.
name: Review
on: pull_request

concurrency:
  group: review-${{ github.ref }}
  cancel-in-progress: true

jobs:
  review:
    # A fork's pull request gets no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
        with:
          # Lines are then numbered as in the pull request, and not as in its merge.
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0
          persist-credentials: false

      # A release's tag gets that release's binary, so nothing is compiled.
      - uses: OWNER/uncut@v0.1.0
        with:
          review: base
          fail-on: P1
          github-token: ${{ github.token }}
          provider: openai
          api-key: ${{ secrets.OPENAI_API_KEY }}
          max-cost: 2
