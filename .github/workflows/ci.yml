name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    # .ci/run installs Debian 12's packages as it needs them, which takes root.
    container: debian:12
    steps:
      - run: apt-get update -qq && apt-get install -y -qq ca-certificates git
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      # The newest JAX needs a newer Python than Debian 12 has.
      - uses: astral-sh/setup-uv@v6
      - run: |
          uv python install 3.13
          echo "NEWEST_PYTHON=$(uv python find 3.13)" >>"$GITHUB_ENV"
      - run: .ci/run
