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
