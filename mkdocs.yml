# ./dev docs builds the manual with this. The site works from file://, and fetches nothing from the network.
site_name: opx
site_dir: build/site
use_directory_urls: false
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  logo: assets/logo.svg
  favicon: assets/logo.svg
  features:
    - content.code.copy
    - navigation.footer
    - navigation.indexes
    - navigation.prune
    - navigation.tabs
    - navigation.tabs.sticky
    - toc.follow
  palette:
    - media: "(prefers-color-scheme)"
      toggle: {icon: material/brightness-auto, name: Use light colours}
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: blue grey
      toggle: {icon: material/brightness-7, name: Use dark colours}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: blue grey
      toggle: {icon: material/brightness-4, name: Use the system's colours}
extra:
  generator: false
  homepage: index.html
extra_css: [assets/site.css]

markdown_extensions:
  - attr_list
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.escapeall
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search:
      # A name such as keep_dims stays one word, and `where` and `all` aren't dropped as common words.
      separator: '[\s\-,:!=\[\](){}"`/.;*|]+|&[lg]t;|&amp;'
      pipeline: [trimmer]

hooks:
  - tools/site/cpp_reference.py
  - tools/site/markdown_pages.py
  - tools/site/offline_search.py

nav:
  - Start:
      - index.md
      - start/install.md
      - start/tutorial.md
      - start/from-numpy.md
      - start/glossary.md
      - start/examples.md
  - Guides:
      - guides/arrays.md
      - guides/ops.md
      - guides/rearranging.md
      - guides/linalg.md
      - guides/neural.md
      - guides/fuse.md
      - guides/random.md
      - guides/files.md
      - guides/adapters.md
      - guides/host-ops.md
      - guides/memory.md
      - guides/cuda.md
      - guides/mpi.md
  - Diagnosing:
      - diagnosing/modes.md
      - diagnosing/find-a-nan.md
      - diagnosing/find-slow-code.md
      - diagnosing/find-lost-precision.md
      - diagnosing/reports.md
      - diagnosing/other-programs.md
  - Reference:
      # cpp_reference.py adds a page for each header.
      - C++ reference:
          - reference/cpp/index.md
      - reference/ops.md
      - reference/command.md
      - reference/report-format.md
      - reference/array-api.md
      - reference/nd4j-names.md
  - Measurements:
      - measurements/performance.md
      - measurements/race.md
      - measurements/accuracy.md
  - Developing:
      - developing/architecture.md
      - developing/building.md
      - developing/adding-an-op.md
      - developing/cuda-testing.md
      - CONTRIBUTING.md
  - Changelog: CHANGELOG.md
