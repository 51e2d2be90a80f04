site_name: Motorloop
site_description: Train recurrent controllers to move muscle-driven bodies along recorded movements
# So that the built site can be read from a folder, with no server.
use_directory_urls: false

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, search.highlight]

extra_css: [reference/tables.css]

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc:
      permalink: true

validation:
  anchors: warn
  omitted_files: warn

nav:
  - Start:
      - index.md
      - install.md
      - first-run.md
      - glossary.md
  - Tutorials:
      - tutorials/markers.md
      - tutorials/session.md
      - tutorials/network.md
      - tutorials/adaptation.md
      - tutorial.md
      - tutorials/walk.md
  - How to:
      - config.md
      - prepare-model.md
      - Use an OpenSim model: opensim.md
      - recordings.md
      - sessions.md
      - align.md
      - Apply measured forces: loads.md
      - Scale to a subject, and export: subject.md
      - Walk freely: walking.md
      - Read check: checking.md
      - learners.md
      - report-card.md
      - poor-tracking.md
      - train-longer.md
      - scale.md
      - experiments.md
      - Run blocks of trials: paradigms.md
      - Write your own parts: extending.md
      - Build a network of areas: areas.md
      - from-musim.md
  - Explanation:
      - objective.md
      - senses.md
      - physiology.md
      - physics.md
      - claims.md
      - analysis.md
      - primate-arm.md
      - fused-step.md
      - simd.md
  - Reference:
      - reference/index.md
      - Config keys:
          - reference/config.md
          - reference/model.md
          - reference/data.md
          - reference/task.md
          - reference/senses.md
          - reference/controller.md
          - reference/learner.md
          - reference/train.md
          - reference/paradigm.md
          - reference/defaults.md
          - reference/keys.md
      - reference/experiments.md
      - reference/commands.md
      - reference/python.md
      - reference/formats.md
      - Layouts of recordings: formats.md
      - runs.md
  - Further methods:
      - stimulation.md
      - pixels.md
      - curiosity.md
  - About:
      - benchmarks.md
      - limits.md
      - code-map.md
      - contributing.md
      - citing.md
