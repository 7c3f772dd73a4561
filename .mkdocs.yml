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
      - guide/tutorial.md
      - Coming from R or JASP: guide/migration.md
      - guide/command-line.md
  - Models:
      - reference/data.md
      - reference/formulas.md
      - reference/families.md
      - reference/psychometric.md
      - reference/wiener.md
      - reference/priors.md
      - reference/sampling.md
      - guide/missing-data.md
      - guide/several-responses.md
      - guide/pymc.md
      - guide/planning.md
      - validation/calibration.md
  - Results:
      - guide/bayes-factors.md
      - Predictions and means: guide/predictions.md
      - guide/derived.md
      - Figures: guide/figures.md
      - Reports and tables: guide/reports.md
      - Saving and updating: guide/saving.md
  - Templates:
      - guide/templates/mental_rotation.md
      - guide/templates/constant_stimuli.md
      - guide/templates/staircase.md
      - guide/templates/flanker.md
      - guide/templates/item_response.md
      - guide/templates/adaptive_testing.md
      - guide/templates/forced_choice.md
      - guide/templates/consumer_choice.md
      - guide/templates/lba.md
  - Simple tests: guide/tests.md
  - Reference:
      - reference/limits.md
      - validation/performance.md
      - architecture.md
      - reference/api.md

hooks: [docs/hooks.py]
exclude_docs: |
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
