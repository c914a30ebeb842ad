# A tag such as v0.1.0 makes a draft release with a wheel for each system.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, machine: x86_64 }
          - { runner: ubuntu-24.04-arm, machine: aarch64 }
          - { runner: macos-15 }
          - { runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Build for manylinux
        if: runner.os == 'Linux'
        run: python tools/build_wheel.py --machine ${{ matrix.machine }}
      - name: Build for this system
        if: runner.os != 'Linux'
        run: python -m pip wheel --no-deps --wheel-dir dist .
      - name: Try the wheel
        run: |
          wheels=(dist/*.whl)
          python -m pip install "${wheels[0]}[train]"
          avedge train python/avedge/demo_clips/clips --voice builtin -o demo.avedge
          avedge classify demo.avedge python/avedge/demo_clips/clips/stop
          avedge export demo.avedge -o demo.onnx
          avedge deploy --help
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/*.whl
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: wheel
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/*.whl --draft --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
