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
  - loop.md
  - Kinds of label:
      - classes.md
      - numbers.md
      - sets-of-classes.md
      - tokens.md
      - preferences.md
      - boxes.md
      - masks.md
  - Your data:
      - files.md
      - sound.md
      - splits.md
      - annotators.md
      - encoders.md
  - Review:
      - reviewing.md
      - asking.md
      - labelling-tools.md
  - Train and run:
      - training.md
      - weaker-labels.md
      - batches.md
      - export.md
      - pipelines.md
  - Research:
      - comparing-methods.md
      - own-method.md
      - methods.md
      - leaderboard.md
      - reidvae.md
  - Reference:
      - cli.md
      - labelsieve: api/labelsieve.md
      - labelsieve.noise: api/noise.md
      - labelsieve.losses: api/losses.md
      - labelsieve.weak: api/weak.md
      - labelsieve.beyond: api/beyond.md
      - formats.md
      - changelog.md
  - Inside:
      - how-it-works.md
      - benchmarks.md
      - architecture.md
