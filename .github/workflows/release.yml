name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  build:
    strategy:
      matrix:
        include:
          # A binary needs a glibc as new as the one that it was built on.
          - {runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu}
          - {runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu}
          - {runner: macos-15, target: aarch64-apple-darwin}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    env:
      NAME: offcut-${{ github.ref_name }}-${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install 1.100 --profile minimal && rustup default 1.100
      - run: cargo build --locked --release
      - run: test "$(target/release/offcut --version)" = "offcut ${GITHUB_REF_NAME#v}"
      - run: scripts/try-binary target/release/offcut
      - name: Pack it with its manual
        run: |
          mkdir -p "$NAME/completions"
          cp -R target/release/offcut README.md CHANGELOG.md LICENSE-* docs "$NAME"
          "$NAME/offcut" man --dir "$NAME/man1"
          "$NAME/offcut" completions bash > "$NAME/completions/offcut.bash"
          "$NAME/offcut" completions zsh > "$NAME/completions/_offcut"
          "$NAME/offcut" completions fish > "$NAME/completions/offcut.fish"
          tar -czf "$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: offcut-*.tar.gz

  publish:
    needs: [test, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum offcut-*.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" offcut-*.tar.gz SHA256SUMS --verify-tag --notes 'CHANGELOG.md lists the changes.'
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
