site_name: cmw_keras
site_dir: build/site
use_directory_urls: false
strict: true
exclude_docs: |
  /*.py
  __pycache__/
hooks: [docs/hooks.py]
not_in_nav: /repository/

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

extra:
  generator: false

theme:
  name: material
  font: false # the reader's own fonts, so that no page calls another host
  features: [navigation.tabs, navigation.footer, content.code.copy, search.highlight]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search:
      separator: '[\s\-.(),=]+'
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            allow_inspection: false # read the source, and import nothing
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            docstring_section_style: list
            extensions: [docs/docstrings.py]
            inherited_members: true
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Start:
      - index.md
      - tutorial.md
      - upgrading.md
  - Guides:
      - guides/word-vectors.md
      - guides/search.md
      - guides/classify.md
      - guides/own-model.md
      - guides/languages.md
      - guides/serve.md
      - guides/migrate.md
      - guides/papers.md
      - guides/scale-up.md
      - guides/corpora.md
      - guides/training.md
      - guides/evaluate.md
      - guides/plots.md
  - Models:
      - models/index.md
      - cmw_joint: models/cmw-joint.md
      - cmw_text: models/cmw-text.md
      - text_classifier: models/text-classifier.md
      - models/joint.md
      - models/cmw.md
      - models/baselines.md
  - Reference:
      - reference/index.md
      - reference/corpus.md
      - reference/models.md
      - reference/vectors.md
      - reference/encoder.md
      - reference/classifier.md
      - reference/evaluation.md
      - reference/training.md
      - reference/layers.md
      - reference/plots.md
      - reference/errors.md
      - reference/command-line.md
      - reference/input-files.md
      - reference/formats.md
  - Benchmarks:
      - benchmarks/index.md
      - Word vectors: benchmarks/word-vectors.md
      - benchmarks/speed.md
      - benchmarks/search.md
      - benchmarks/classifiers.md
      - benchmarks/backbones.md
      - Scaling: benchmarks/scaling.md
      - GPU: benchmarks/gpu.md
      - CMW: benchmarks/cmw.md
      - Joint learning: benchmarks/joint-learning.md
  - Internals:
      - internals/architecture.md
      - internals/kernel.md
