# For a tag vX.Y.Z, builds the release, tests the files that it has built, and attaches them.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that the tag is the version
        run: grep -Fx "const Version = \"${GITHUB_REF_NAME#v}\"" engine/engine.go
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - name: Install what is missing
        run: |
          read -ra packages < <(scripts/check-system.sh --packages cc libjpeg libwebp npm clang ip ffmpeg ffmpeg-headers apt qemu-user)
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends "${packages[@]}"
          # The test in an older root file system needs a user namespace.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: make test-dist
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
          if-no-files-found: error

  install:
    needs: build
    strategy:
      matrix:
        include:
          - { os: ubuntu-24.04-arm, engine: true }
          - { os: macos-latest, engine: false }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - name: Install the wheel that suits the platform
        env:
          WHEEL: ${{ matrix.engine && 'aarch64' || 'any' }}
        run: |
          pip install dist/*"$WHEEL".whl
          python -c 'import cedar_engine'
      - name: Run a pipeline
        if: matrix.engine
        run: |
          python -c 'import cedar_engine as ce; assert len(list(ce.lines("dist/SHA256SUMS").loader(format="numpy"))) == 5'

  attach:
    needs: install
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --notes "See CHANGELOG.md for what has changed, and docs/install.md for which file to take."
