# mkdocs serve -f .mkdocs.yml
site_name: lmmformula
site_description: Bayesian mixed models and Bayes factors for psychology, from one lme4 formula
use_directory_urls: false # so that the built site also opens from a folder

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

nav:
  - Start:
      - Overview: index.md
      - tutorial.md
      - Coming from R or JASP: migration.md
      - command-line.md
  - Models:
      - data.md
      - formulas.md
      - families.md
      - psychometric.md
      - wiener.md
      - priors.md
      - missing-data.md
      - planning.md
      - calibration.md
  - Results:
      - bayes-factors.md
      - Predictions and means: predictions.md
      - derived.md
      - Figures: figures.md
      - Reports and tables: reports.md
      - Saving and updating: saving.md
  - Templates:
      - templates/mental_rotation.md
      - templates/constant_stimuli.md
      - templates/staircase.md
      - templates/flanker.md
      - templates/item_response.md
      - templates/adaptive_testing.md
      - templates/forced_choice.md
      - templates/consumer_choice.md
      - templates/lba.md
  - Simple tests: tests.md
  - Reference:
      - limits.md
      - performance.md
      - architecture.md
      - api.md

hooks: [docs/hooks.py]
# MkDocs leaves out a folder called templates unless told otherwise.
exclude_docs: |
  !/templates/
  *.py
  __pycache__/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: { warnings: false }
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
