# mkdocs serve -f .mkdocs.yml
site_name: lmmformula
site_description: Bayesian mixed models and Bayes factors for psychology, from one lme4 formula
use_directory_urls: false # so that the built site also opens from a folder

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs]

nav:
  - Guide:
      - Overview: index.md
      - guide/tutorial.md
      - guide/which-analysis.md
      - guide/migration.md
      - guide/command-line.md
      - Simple tests:
          - guide/tests.md
          - guide/anova.md
          - guide/reliability.md
          - guide/meta-analysis.md
      - Mixed models:
          - guide/mixed-models.md
          - Bayes factors: guide/bayes-factors.md
          - guide/means.md
          - Individual differences: guide/derived.md
          - guide/predictions.md
          - guide/several-responses.md
          - guide/missing-data.md
          - guide/pymc.md
      - Planning and reporting:
          - guide/planning.md
          - guide/figures.md
          - guide/reports.md
          - guide/saving.md
      - Templates:
          - Overview: guide/templates/index.md
          - guide/templates/mental_rotation.md
          - guide/templates/constant_stimuli.md
          - guide/templates/staircase.md
          - guide/templates/flanker.md
          - guide/templates/lba.md
          - guide/templates/item_response.md
          - guide/templates/adaptive_testing.md
          - guide/templates/forced_choice.md
          - guide/templates/consumer_choice.md
  - Reference:
      - reference/data.md
      - reference/formulas.md
      - reference/families.md
      - reference/priors.md
      - reference/sampling.md
      - reference/psychometric.md
      - reference/wiener.md
      - reference/choices.md
      - reference/imputation.md
      - reference/pymc.md
      - reference/tests.md
      - reference/bayes-factors.md
      - reference/predictions.md
      - reference/derived.md
      - reference/figures.md
      - reference/reports.md
      - reference/saved-fits.md
      - reference/planning.md
      - reference/calibrate.md
      - reference/limits.md
      - reference/api.md
  - Validation:
      - validation/calibration.md
      - validation/bayes-factors.md
      - validation/tests.md
      - validation/imputation.md
      - validation/models.md
      - validation/performance.md
  - Development:
      - development/contributing.md
      - development/architecture.md

extra_css: [style.css]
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
