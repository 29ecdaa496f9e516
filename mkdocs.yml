site_name: labelsieve
site_dir: build/site
use_directory_urls: false  # so that the site opens from a folder
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

validation:
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: google
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - index.md
  - tutorial.md
  - Guides:
      - classes.md
      - numbers.md
      - sets-of-classes.md
      - tokens.md
      - preferences.md
      - sound.md
      - boxes.md
      - masks.md
      - reviewing.md
      - splits.md
      - asking.md
      - annotators.md
      - labelling-tools.md
      - training.md
      - batches.md
      - weaker-labels.md
      - files.md
      - encoders.md
      - pipelines.md
      - comparing-methods.md
      - own-method.md
  - Reference:
      - cli.md
      - labelsieve: api/labelsieve.md
      - labelsieve.noise: api/noise.md
      - labelsieve.losses: api/losses.md
      - labelsieve.weak: api/weak.md
      - labelsieve.beyond: api/beyond.md
      - formats.md
      - changelog.md
  - Methods:
      - methods.md
      - leaderboard.md
      - reidvae.md
  - Inside:
      - how-it-works.md
      - benchmarks.md
      - architecture.md
